#include "session.hpp"

#include "decoder.hpp"
#include "frames.hpp"
#include "models.hpp"
#include "session/state.hpp"
#include "tensor/text.hpp"

namespace npuio::python {
namespace {

using Outputs = nb::typed<nb::list, Any>;

/// Values in the session's order, and the arrays whose memory they borrow.
class Inputs {
 public:
  /// `feed` is a dictionary by name, a list in order, or the only input.
  Inputs(const InferenceSession& session, nb::handle feed) : session_(session), values_(session.get_inputs().size()) {
    if (nb::isinstance<nb::dict>(feed) || nb::hasattr(feed, "keys")) {
      for (const auto& [name, given] : nb::isinstance<nb::dict>(feed) ? nb::borrow<nb::dict>(feed)
                                                                      : nb::borrow<nb::dict>(nb::dict().type()(feed))) {
        if (!nb::isinstance<nb::str>(name)) throw nb::type_error("the keys of a feed are the inputs' names");
        const std::size_t index = session.input_index(nb::cast<std::string_view>(name));
        set_input(index, given);
        names_.emplace_back(nb::cast<std::string_view>(name), index);
      }
      return;
    }
    const nb::object all = as_sequence(feed);
    if (nb::len(all) != values_.size())
      fail("the model has {} inputs, and {} were given", values_.size(), nb::len(all));
    for (const nb::handle given : all) {
      set_input(names_.size(), given);
      names_.emplace_back(session.get_inputs()[names_.size()].desc.name, names_.size());
    }
  }

  [[nodiscard]] std::span<const Value> values() const { return values_; }

  [[nodiscard]] Feed feed() const {
    Feed feed;
    for (const auto& [name, index] : names_) feed.emplace_back(name, values_[index]);
    return feed;
  }

 private:
  void set_input(std::size_t index, nb::handle given) {
    const auto& nodes = session_.get_inputs();
    const TensorDesc& desc =
        (index < nodes.size() ? nodes[index] : session_.state()->overridable[index - nodes.size()]).desc;
    if (index >= values_.size()) values_.resize(index + 1);
    if (values_[index].dtype != DType::unknown) fail("input '{}' was given twice, under two of its names", desc.name);
    if (given.is_none()) return;
    if (nb::isinstance<nb::dict>(given)) {
      const auto map = nb::borrow<nb::dict>(given);
      values_[index] = {.kind = TensorKind::map,
                        .items = {to_tensor(map.keys(), DType::unknown),
                                  to_tensor(map.values(), desc.dtype == DType::unknown ? DType::float32 : desc.dtype)}};
    } else if (nb::isinstance<nb::list>(given) &&
               (desc.kind == TensorKind::sequence || desc.kind == TensorKind::optional)) {
      values_[index].kind = TensorKind::sequence;
      for (const nb::handle item : given)
        values_[index].items.push_back(to_tensor(make_contiguous(as_array(item)), DType::unknown));
    } else {
      values_[index] = to_tensor(given, desc.dtype);
    }
  }

  Value to_tensor(nb::handle given, DType hint) { return to_value(arrays_.emplace_back(as_array(given, hint)), hint); }

  const InferenceSession& session_;
  std::vector<Value> values_;
  std::vector<std::pair<std::string_view, std::size_t>> names_;
  std::vector<Array> arrays_;
};

Outputs to_output_list(std::vector<Value> values) {
  nb::list list;
  for (Value& value : values) list.append(to_object(std::move(value)));
  return list;
}

using OutputNames = std::optional<Names>;

std::vector<std::size_t> get_output_indices(const InferenceSession& session, const OutputNames& names) {
  return session.state()->get_output_indices(names.value_or(Names{}));
}

Outputs run_batch(const Session& self, const OutputNames& names, const Any& feed) {
  const Inputs inputs(*self, feed);
  std::vector<Value> outputs;
  without_gil([&] { outputs = self->run_batch(names.value_or(Names{}), inputs.feed()); });
  return to_output_list(std::move(outputs));
}

Outputs run(const Session& self, const OutputNames& names, const Any& feed, const Any& run_options) {
  if (!run_options.is_none() && nb::cast<bool>(nb::find(self).attr("_should_spread_batch")(run_options)))
    return run_batch(self, names, feed);
  const Inputs inputs(*self, feed);
  const auto output_indices = get_output_indices(*self, names);
  std::vector<Value> outputs(output_indices.size());
  const auto work = [&] { self->run(inputs.values(), output_indices, outputs); };
  without_gil(std::cref(work));
  return to_output_list(std::move(outputs));
}

Outputs run_into(const Session& self, const Names& names, const Any& feed,
                 const std::vector<std::optional<Array>>& targets) {
  const Inputs inputs(*self, feed);
  const auto output_indices = get_output_indices(*self, names);
  std::vector<Value> outputs(targets.size());
  for (std::size_t position = 0; position < targets.size(); ++position) {
    if (const auto& target = targets[position])
      outputs[position] =
          to_value(as_writable_array(*target), self->get_outputs()[output_indices.at(position)].desc.dtype);
  }
  without_gil([&] { self->run(inputs.values(), output_indices, outputs); });
  nb::list list;
  for (std::size_t position = 0; position < targets.size(); ++position)
    list.append(targets[position] ? nb::cast(targets[position]) : to_object(std::move(outputs[position])));
  return list;
}

/// Calls `on_done(result, error)` on the session's thread. `to_python` makes the result's Python form.
template <class ToPython>
Callback make_python_callback(const nb::callable& on_done, const ToPython& to_python) {
  const std::shared_ptr<nb::callable> held(new nb::callable(on_done), [](nb::callable* function) {
    const nb::gil_scoped_acquire lock;
    delete function;
  });
  return [held, to_python](Result result, const std::exception_ptr& error) {
    const nb::gil_scoped_acquire lock;
    try {
      (*held)(error ? nb::none() : nb::object(to_python(std::move(result))),
              error ? to_python_exception(error) : nb::none());
    } catch (nb::python_error& raised) {
      raised.discard_as_unraisable(*held);
    }
  };
}

void run_async(const Session& self, const OutputNames& names, const Any& feed, const nb::callable& on_done) {
  const Inputs inputs(*self, feed);
  const Callback callback =
      make_python_callback(on_done, [](Result result) { return to_output_list(std::move(result.outputs)); });
  without_gil([&] { self->run_async(names.value_or(Names{}), inputs.feed(), callback); });
}

void submit(const Session& self, const Any& frame, const ArrayPreprocessor& pre, const ArrayDecoder* decoder,
            const Any& crop, const nb::callable& on_done) {
  const HeldFrame held = to_held_frame(frame, pre.format);
  const FrameRequest request{held.frame, to_crop(crop),
                             decoder == nullptr ? std::nullopt : std::optional(decoder->decoder)};
  const Callback callback = make_python_callback(on_done, [reader = request.decoder](Result result) {
    return nb::make_tuple(reader ? found_object(result.found, *reader) : to_output_list(std::move(result.outputs)),
                          result.placement);
  });
  without_gil([&] { self->submit(request, pre.pre, callback); });
}

const InferenceSession* get_target(const Session* session) { return &**session; }
const InferRequest* get_target(const InferRequest* request) { return request; }

/// Calls a method with the GIL released, since it may wait for a run. `Self` is the bound class.
template <class Self = Session, class Class, class Returned, class... Args>
auto bind_without_gil(Returned (Class::*method)(Args...) const) {
  return [method](const Self& self, Args... args) {
    if constexpr (std::is_void_v<Returned>) {
      without_gil([&] { (get_target(&self)->*method)(args...); });
    } else {
      std::optional<Returned> result;
      without_gil([&] { result.emplace((get_target(&self)->*method)(args...)); });
      return std::move(result.value());
    }
  };
}

void bind_infer_request(nb::module_& module) {
  nb::class_<InferRequest>(module, "InferRequest",
                           "One set of device buffers, for running with no copy. Requests run in parallel.")
      .def_prop_ro("worker", &InferRequest::worker, "The index of the worker that it runs on.")
      .def("input_buffers", bind_without_gil<InferRequest>(&InferRequest::input_buffers),
           "The buffers that run() reads.")
      .def("output_buffers", bind_without_gil<InferRequest>(&InferRequest::output_buffers),
           "The buffers that run() fills.")
      .def("select_shape_set", bind_without_gil<InferRequest>(&InferRequest::select_shape_set), "index"_a,
           "For a dynamic RKNN model: which of its shape sets the buffers have. Get the buffers again afterwards.")
      .def("import_buffer", bind_without_gil<InferRequest>(&InferRequest::import_buffer), "name"_a, "dma_buf"_a,
           "offset"_a = 0, "Make a dma-buf the memory of one input or output.")
      .def("run", bind_without_gil<InferRequest>(&InferRequest::run),
           "Sync the input buffers, run, and sync the output buffers.")
      .def("__repr__",
           [](const InferRequest& self) { return fmt::format("<InferRequest on worker {}>", self.worker()); });
}

struct BoundStream {
  Stream stream;
  const Session* session;
};

void bind_stream(nb::module_& module) {
  nb::class_<BoundStream>(module, "Stream",
                          "One stream through a stateful model. It is for one thread position a time.")
      .def(
          "run",
          [](BoundStream& self, const OutputNames& names, const Any& feed) {
            const Inputs inputs(**self.session, feed);
            std::vector<Value> outputs;
            without_gil([&] { outputs = self.stream.run(names.value_or(Names{}), inputs.feed()); });
            return to_output_list(std::move(outputs));
          },
          "output_names"_a.none(), "input_feed"_a, "Like the session's run(), with the state inputs filled in.")
      .def(
          "reset", [](BoundStream& self) { self.stream.reset(); }, "Return the state to zeros.")
      .def("__repr__", [](const BoundStream& self) {
        const InferenceSession& session = **self.session;
        return fmt::format("<Stream of '{}' on {}>", escape_controls(session.model().name), session.backend());
      });
}

}  // namespace

void bind_session(nb::module_& module) {
  bind_buffers(module);
  bind_stream(module);
  bind_infer_request(module);
  using Self = const Session&;
  nb::class_<Session>(module, "Session", "The compiled part of InferenceSession.")
      .def(
          "__init__",
          [](Session* self, const Any& model, const nb::dict& keywords) {
            const SessionOptions options = parse_session_options(keywords);
            new (self) Session(open_path_or_bytes<InferenceSession>(
                model, [&](const auto& source) { return InferenceSession(source, options); }));
          },
          "model"_a, "options"_a)
      .def(
          "get_inputs", [](Self self) { return self->get_inputs(); }, "What run() takes.")
      .def(
          "get_outputs", [](Self self) { return self->get_outputs(); }, "What run() returns.")
      .def(
          "get_overridable_initializers", [](Self self) { return self->state()->overridable; },
          "The inputs that have a default, which run() also takes.")
      .def_prop_ro("input_names", [](Self self) { return self->input_names(); })
      .def_prop_ro("output_names", [](Self self) { return self->output_names(); })
      .def_prop_ro(
          "native", [](Self self) -> const Interface& { return self->native(); },
          "The tensors as the device holds them.")
      .def_prop_ro("model", [](Self self) -> const Model& { return self->model(); })
      .def_prop_ro("backend", [](Self self) { return self->backend(); })
      .def_prop_ro(
          "workers", [](Self self) { return self->workers(); }, "How many requests can run position once.")
      .def("run", run, "output_names"_a.none(), "input_feed"_a, "run_options"_a = nb::none(),
           "Run once. None asks for every output. The caller owns the arrays.")
      .def("run_batch", run_batch, "output_names"_a.none(), "input_feed"_a,
           "Spread the inputs' first axis over the workers, and join the results.")
      .def("_run_into", run_into)
      .def("_run_async", run_async, "names"_a.none(), "feed"_a, "on_done"_a)
      .def("_submit", submit, "frame"_a, "pre"_a, "decoder"_a.none(), "crop"_a.none(), "on_done"_a)
      .def(
          "stream",
          [](Self self, const std::map<std::string, std::string>& state) {
            return BoundStream{Stream(*self, state), &self};
          },
          "state"_a, nb::keep_alive<0, 1>(),
          "Start a stream. `state` maps an output's name to the input that it feeds.")
      .def("set_host_desc", bind_without_gil(&InferenceSession::set_host_desc), "name"_a, "desc"_a,
           "From now on this input is given, or this output returned, as memory of `desc`.")
      // The Python session outlives the request, so that it is the one to end the C++ session, without the GIL.
      .def("create_infer_request", bind_without_gil(&InferenceSession::create_infer_request), "worker"_a = nb::none(),
           nb::keep_alive<0, 1>(), "Create a request with buffers of its own, by default on the least used worker.")
      .def("input_buffers", bind_without_gil(&InferenceSession::input_buffers), "The buffers that run_buffers() reads.")
      .def("output_buffers", bind_without_gil(&InferenceSession::output_buffers),
           "The buffers that run_buffers() fills.")
      .def("run_buffers", bind_without_gil(&InferenceSession::run_buffers),
           "Sync the input buffers, run, and sync the output buffers.")
      .def("select_shape_set", bind_without_gil(&InferenceSession::select_shape_set), "index"_a,
           "For a dynamic RKNN model: which of its shape sets the buffers have.")
      .def("import_buffer", bind_without_gil(&InferenceSession::import_buffer), "name"_a, "dma_buf"_a, "offset"_a = 0,
           "Make a dma-buf the memory of one of the session's buffers.")
      .def("close", bind_without_gil(&InferenceSession::close), "Finish the requests in flight, and reject new ones.");
  nb::class_<BackendStatus>(module, "BackendStatus", "Whether one runtime can be loaded here.")
      .def_ro("name", &BackendStatus::name)
      .def_ro("formats", &BackendStatus::formats)
      .def_ro("available", &BackendStatus::available)
      .def_ro("detail", &BackendStatus::detail)
      .def("__repr__", [](const BackendStatus& self) {
        return fmt::format("<Backend {}: {}>", self.name, self.available ? self.detail : "not available");
      });
  module.def("backends", list_backends, "What this machine can run.");
  module.def("add_package_directory", add_package_directory, "directory"_a);
}

}  // namespace npuio::python
