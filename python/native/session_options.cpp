#include "keywords.hpp"
#include "session.hpp"

namespace npuio::python {

SessionOptions parse_session_options(const nb::dict& keywords) {
  Keywords given(keywords);
  SessionOptions options;
  options.twin = given.take<std::filesystem::path>("twin");
  options.library = given.take<std::filesystem::path>("library");
  if (const auto part = given.take<std::variant<int, std::string>>("subgraph"))
    options.subgraph = part->index() == 0 ? std::to_string(std::get<0>(*part)) : std::get<1>(*part);
  if (const auto seconds = given.take<double>("timeout")) {
    constexpr double kMaximumSeconds = 1e9;
    if (!(*seconds >= 0 && *seconds <= kMaximumSeconds))
      fail("timeout={} is not a number of seconds; None means no limit", *seconds);
    options.timeout = std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(*seconds));
  }
  given.read("dequantize", options.dequantize);
  given.read("normalized", options.normalized);
  given.read("channels_last", options.channels_last);
  given.read("workers", options.workers);
  given.read("queue_depth", options.queue_depth);
  given.read("drop_oldest", options.drop_oldest);
  given.read("custom_op_libraries", options.custom_op_libraries);
  given.read("core_masks", options.core_masks);
  given.read("duplicate_contexts", options.duplicate_contexts);
  given.read("backend", options.backend);
  given.read("vendor_conversion", options.vendor_conversion);
  given.read("raise_priority", options.raise_priority);
  given.read("provider_options", options.provider_options);
  given.read("device", options.device);
  given.read("intra_op_num_threads", options.intra_op_num_threads);
  given.read("inter_op_num_threads", options.inter_op_num_threads);
  given.read("parallel_execution", options.parallel_execution);
  given.read("config_entries", options.config_entries);
  options.graph_optimization_level = given.take<int>("graph_optimization_level");
  if (const auto attrs = given.take<std::map<std::string, Attribute>>("attrs"))
    options.attrs.assign(attrs->begin(), attrs->end());
  if (const auto other = given.take<const Session*>("share_weights")) options.share_weights = &***other;
  options.load = load_options_from(given.others());
  options.on_warning = [](const std::string& text) {
    const nb::gil_scoped_acquire lock;
    if (PyErr_WarnEx(PyExc_UserWarning, escape_controls(text).c_str(), 1) < 0) throw nb::python_error();
  };
  return options;
}

}  // namespace npuio::python
