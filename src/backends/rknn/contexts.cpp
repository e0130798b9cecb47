#include "backends/rknn/contexts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "tensor/describe.hpp"
#include "tensor/text.hpp"

namespace npuio::backends::rknn {
namespace {

RuntimeKind get_runtime_kind(const Model& model) {
  const auto runtime = attribute_or<std::string>(model.vendor, "runtime", "");
  if (runtime == "rknn_api") return RuntimeKind::toolkit1;
  return runtime == "rknnmrt" ? RuntimeKind::mini : RuntimeKind::full;
}

int get_core_count(std::string_view target) {
  if (target.starts_with("rk3588")) return 3;
  return target == "rk3576" ? 2 : 1;
}

template <std::size_t kSize>
std::string to_text(const std::array<char, kSize>& field) {
  return to_valid_utf8({field.begin(), std::ranges::find(field, '\0')});
}

}  // namespace

Contexts::Contexts(const Library& library, const OpenArguments& arguments, std::shared_ptr<Contexts> weight_owner)
    : kind(get_runtime_kind(arguments.loaded.model)),
      api(load_api(library, kind)),
      batch_factor(attribute_or<std::int64_t>(arguments.loaded.model.vendor, "batch", 1)),
      target_(attribute_or<std::string>(arguments.loaded.model.vendor, "target", "")),
      is_dynamic_(!arguments.loaded.model.shape_sets.empty() ||
                  attribute_or(arguments.loaded.model.vendor, "dynamic_shape", false)),
      // rknn_set_io_mem crashes on a duplicated context of a model that was compiled with rknn_batch_size.
      duplicates_contexts_(arguments.options.duplicate_contexts && api.dup_context != nullptr && batch_factor == 1),
      init_flags_(arguments.options.raise_priority ? 0 : kKeepProcessPriority),
      weight_owner_(std::move(weight_owner)) {
  const SessionOptions& options = arguments.options;
  const bool can_share = kind == RuntimeKind::full && weight_owner_ && weight_owner_->kind == RuntimeKind::full;
  if (options.share_weights != nullptr && !can_share)
    fail("weights can be shared only between two sessions on toolkit2's full runtime");
  choose_cores(options);
  choose_device(options.device);
  load_custom_operators(options);
  const Source& bytes = arguments.loaded.files.bytes;
  kRuntimeBytes.check(bytes.size());
  model_bytes_ = bytes.read(0, bytes.size());
}

Contexts::~Contexts() {
  // Duplicates are destroyed before the context whose weights they use.
  for (auto worker = workers_.rbegin(); worker != workers_.rend(); ++worker) {
    if (worker->is_open) api.destroy(worker->context);
  }
}

void Contexts::choose_cores(const SessionOptions& options) {
  const int core_count = kind == RuntimeKind::full ? get_core_count(target_) : 1;
  const std::uint32_t all_cores = (1U << core_count) - 1;
  for (const std::uint32_t given : options.core_masks) {
    // Runtime 1.6.0 rejects the mask for all cores, and takes the same cores by their bits.
    const std::uint32_t mask = core_masks_.emplace_back(given == kAllCores ? all_cores : given);
    if (mask > all_cores)
      fail("the core mask {:#x} names a core that the {} does not have; it has {}", mask, target_, core_count);
    const bool starts_at_core_0 = std::has_single_bit(mask + 1);
    if (!std::has_single_bit(mask) && !starts_at_core_0)
      fail("the runtime rejects the core mask {:#x}; give one core, or adjacent cores from core 0 (0x3, 0x7)", mask);
  }

  int worker_count = options.workers;
  if (worker_count == 0) worker_count = static_cast<int>(core_masks_.size());
  if (worker_count == 0) worker_count = batch_factor > 1 ? 1 : core_count;
  workers_.resize(worker_count);

  // A lone context spreads the items of a compiled batch over the cores that it may use.
  if (worker_count == 1 && batch_factor > 1) {
    const bool is_automatic = core_masks_.empty() || core_masks_[0] == 0;
    const int usable_core_count = is_automatic ? core_count : std::popcount(core_masks_[0]);
    batch_core_count_ = static_cast<int>(std::min<std::int64_t>(usable_core_count, batch_factor));
  }
  // Single-core chips do not support rknn_set_core_mask.
  if (core_count == 1 || batch_core_count_ > 1) core_masks_.clear();
}

/// Only the RK3399Pro's runtime reaches several NPUs: its own, and RK1808 sticks.
void Contexts::choose_device(int index) {
  std::vector<std::string> ids;
  if (api.find_devices != nullptr && api.toolkit1_init_on_device != nullptr) {
    const auto devices = std::make_unique<DeviceList>();
    check_status(api.find_devices(devices.get()), "rknn_find_devices");
    for (std::size_t entry = 0; entry < std::min<std::size_t>(devices->count, devices->ids.size()); ++entry)
      ids.push_back(to_text(devices->ids[entry]));
  }
  if (ids.size() <= 1 && index == 0) return;
  if (ids.size() <= 1) fail("device is {}, but this RKNN runtime has one NPU; leave device out", index);
  if (index < 0 || index >= std::ssize(ids))
    fail("device is {}; give an index into the runtime's list of devices: {}", index, format_quoted_list(ids));
  device_id_ = ids[index];
}

void Contexts::load_custom_operators(const SessionOptions& options) {
  for (const auto& path : options.custom_op_libraries) {
    const CustomOperator* (*get_operator)() = nullptr;
    Library(path).require("get_rknn_custom_op", get_operator);
    const CustomOperator* entry = get_operator();
    if (entry == nullptr) fail("get_rknn_custom_op in {} returned no operator; check that library", path.string());
    custom_operators_.push_back(*entry);
  }
}

Context Contexts::create_context(int index) {
  Context context = 0;
  const auto size = static_cast<std::uint32_t>(model_bytes_.size());
  if (index > 0 && duplicates_contexts_) {
    const std::scoped_lock lock(workers_[0].mutex);
    Context original = workers_[0].context;
    check_status(api.dup_context(&original, &context), "rknn_dup_context");
  } else if (!device_id_.empty()) {
    DeviceSelection selection{device_id_.data()};
    check_status(api.toolkit1_init_on_device(&context, model_bytes_.data(), size, 0, &selection), "rknn_init2",
                 target_);
  } else if (kind == RuntimeKind::toolkit1) {
    check_status(api.toolkit1_init(&context, model_bytes_.data(), size, 0), "rknn_init", target_);
  } else if (weight_owner_) {
    Worker& owner = weight_owner_->workers_[0];
    const std::scoped_lock lock(owner.mutex);
    InitExtension extension{owner.context, {}};
    check_status(api.init(&context, model_bytes_.data(), size, init_flags_ | kShareWeights, &extension), "rknn_init",
                 target_);
  } else {
    check_status(api.init(&context, model_bytes_.data(), size, init_flags_, nullptr), "rknn_init", target_);
  }
  return context;
}

void Contexts::configure_context(Context context, int index) {
  // Each call replaces the runtime's list, so all operators go in one array.
  if (!custom_operators_.empty()) {
    const auto register_operators = require_call(api.register_custom_ops, "custom operators");
    check_status(register_operators(context, custom_operators_.data(), custom_operators_.size()),
                 "rknn_register_custom_ops");
  }
  if (!core_masks_.empty()) {
    const std::uint32_t mask = core_masks_[index % core_masks_.size()];
    check_status(require_call(api.set_core_mask, "core masks")(context, mask), "rknn_set_core_mask");
  }
  if (batch_core_count_ > 1 && api.set_batch_core_num != nullptr)
    check_status(api.set_batch_core_num(context, batch_core_count_), "rknn_set_batch_core_num");
}

Worker& Contexts::open_worker(int index) {
  Worker& worker = workers_[index];
  const std::scoped_lock lock(worker.mutex);
  if (worker.is_open) return worker;
  const Context context = create_context(index);
  try {
    configure_context(context, index);
  } catch (const Error&) {
    api.destroy(context);
    throw;
  }
  worker.context = context;
  worker.is_open = true;
  return worker;
}

void Contexts::select_shape_set(Worker& worker, std::size_t index) const {
  if (!is_dynamic_ || worker.shape_set == index) return;
  worker.bound = nullptr;
  worker.shape_set.reset();
  std::vector<TensorAttr> request = shape_requests_[index];
  check_status(require_call(api.set_input_shapes, "dynamic shapes")(worker.context, request.size(), request.data()),
               "rknn_set_input_shapes");
  worker.shape_set = index;
}

TensorMemory* Contexts::allocate(const Worker& worker, std::int64_t bytes) const {
  kRuntimeBytes.check(bytes);
  if (kind != RuntimeKind::toolkit1) return api.create_mem(worker.context, bytes);
  return api.toolkit1_create_mem == nullptr ? nullptr : api.toolkit1_create_mem(worker.context, bytes);
}

/// Nothing if the runtime does not know the query.
std::optional<TensorAttr> Contexts::query_attr(Query query, std::size_t index) const {
  TensorAttr attr{.index = static_cast<std::uint32_t>(index)};
  const std::uint32_t bytes = kind == RuntimeKind::toolkit1 ? kToolkit1AttrBytes : sizeof attr;
  const int status = api.query(workers_[0].context, query, &attr, bytes);
  if (status == kInvalidParameter && (query == kNativeInputAttr || query == kNativeOutputAttr)) return std::nullopt;
  check_status(status, "rknn_query");
  return attr;
}

/// Shapes are set through the ordinary attributes, which have channels last.
std::vector<TensorAttr> Contexts::make_shape_request(const Interface& shape_set) const {
  std::vector<TensorAttr> request;
  for (const TensorDesc& input : shape_set.inputs) {
    TensorAttr& attr = request.emplace_back(query_attr(kInputAttr, request.size()).value());
    Shape shape = input.fixed_shape();
    if (attr.fmt == kNhwc && shape.size() == 4) std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
    std::copy_n(shape.begin(), std::min(shape.size(), attr.dims.size()), attr.dims.begin());
  }
  return request;
}

std::vector<std::array<std::vector<TensorAttrs>, 2>> Contexts::query_tensors(std::span<const Interface> shape_sets) {
  Worker& worker = open_worker(0);
  if (duplicates_contexts_ || workers_.size() == 1) std::string().swap(model_bytes_);  // the runtime has a copy

  std::array<std::uint32_t, 2> counts{};
  check_status(api.query(worker.context, kCounts, counts.data(), sizeof counts), "rknn_query");
  if (counts[kInputs] != shape_sets[0].inputs.size() || counts[kOutputs] != shape_sets[0].outputs.size()) {
    fail("the runtime counts {} inputs and {} outputs, and the file {} and {}; update the runtime", counts[kInputs],
         counts[kOutputs], shape_sets[0].inputs.size(), shape_sets[0].outputs.size());
  }

  // Each query for outputs follows the one for inputs.
  const Query ordinary_query = is_dynamic_ ? kCurrentInputAttr : kInputAttr;
  const Query native_query = is_dynamic_ ? kCurrentNativeInputAttr : kNativeInputAttr;
  std::vector<std::array<std::vector<TensorAttrs>, 2>> attrs;
  for (const Interface& shape_set : shape_sets) {
    if (is_dynamic_) shape_requests_.push_back(make_shape_request(shape_set));
    select_shape_set(worker, attrs.size());
    attrs.emplace_back();
    for (const Side side : {kInputs, kOutputs}) {
      for (std::size_t index = 0; index < counts[side]; ++index) {
        TensorAttrs& tensor = attrs.back()[side].emplace_back();
        tensor.ordinary = query_attr(static_cast<Query>(ordinary_query + int{side}), index).value();
        tensor.native = kind == RuntimeKind::toolkit1 ? tensor.ordinary
                                                      : query_attr(static_cast<Query>(native_query + int{side}), index);
      }
    }
  }
  return attrs;
}

std::string Contexts::query_version() {
  SdkVersion version{};
  if (api.query(open_worker(0).context, kSdkVersion, &version, sizeof version) < 0) return {};
  return fmt::format("{}, driver {}", to_text(version.api), to_text(version.driver));
}

}  // namespace npuio::backends::rknn
