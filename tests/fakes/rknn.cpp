// Rockchip's runtimes. Where a real one crashes or misreads, this one records a fault and fails the call.
//
// TOOLKIT is 1 or 2. FULL marks librknnrt, as against the mini runtime. RK3399PRO marks the toolkit 1 runtime that has
// several devices and no memory of its own.
#include <sys/syscall.h>
#include <unistd.h>

#include <memory>
#include <utility>

#include "rknn_model.hpp"

namespace {

[[maybe_unused]] constexpr int kFailed = -1;
constexpr int kInvalidParameter = -5;
constexpr int kInvalidModel = -6;
[[maybe_unused]] constexpr std::uint32_t kShareWeights = 0x20;
[[maybe_unused]] constexpr std::uint32_t kKeepPriority = 0x2000;
constexpr std::array<std::uint32_t, 2> kNoCacheSync = {0x4000, 0x8000};  // by Side

struct Context;

/// The CPU and the NPU see different bytes until the caches are synced.
struct Memory {
  std::uint8_t* host;
  strict::Bytes own;
  strict::Bytes device;
  Context* context;
};

enum class Stage : std::uint8_t { idle, inputs_set, finished, outputs_taken };

struct Context {
  Model model;
  std::uint32_t flags = 0;
  Context* parent = nullptr;
  bool is_duplicate = false;
  std::size_t shape_set = 0;
  bool has_shapes = false;
  bool has_custom_operators = false;
  std::array<std::map<std::uint32_t, Memory*>, 2> bound;
  bool was_bound = false;
  Stage stage = Stage::idle;
  std::array<std::vector<strict::Bytes>, 2> copies;  ///< native buffers of the copying calls
  std::array<std::vector<std::uint8_t*>, 2> run_buffers;
  std::atomic<int> dependant_count = 0;
  std::atomic<int> user_count = 0;

  std::array<std::vector<Tensor>, 2>& get_tensors() { return model.shape_sets[shape_set]; }
};

/// Counts the threads that are inside one context.
struct ContextUse {
  explicit ContextUse(Context* used) : context(used), is_exclusive(++used->user_count == 1) {}
  ContextUse(const ContextUse&) = delete;
  ContextUse& operator=(const ContextUse&) = delete;
  ~ContextUse() { --context->user_count; }
  Context* context;
  bool is_exclusive;
};
#define ENTER(context)           \
  INJECT_FAILURE();              \
  const ContextUse use(context); \
  REQUIRE(use.is_exclusive)

Context* create_context(Context* parent, std::uint32_t flags, bool is_duplicate) {
  auto* context = new Context{read_model(is_duplicate), flags, parent, is_duplicate};
  if (parent != nullptr) ++parent->dependant_count;
  ++strict::live_handle_count;
  return context;
}

int initialize(Context** context, const char* model, std::uint32_t bytes, std::uint32_t flags, Context* parent) {
  REQUIRE(bytes > 4 && std::memcmp(model, "RKNN", 4) == 0);
  if (secure_getenv("FAKE_OTHER_CHIP") != nullptr) return kInvalidModel;
  strict::log_event("init", std::to_string(flags));
  *context = create_context(parent, flags, false);
  return 0;
}

}  // namespace

#if TOOLKIT == 1
#ifdef RK3399PRO
struct DeviceList {
  std::uint32_t count;
  std::array<std::array<char, 64>, 256> types, ids;
};

/// FAKE_DEVICES lists their ids.
EXPORT int rknn_find_devices(DeviceList* devices) {
  devices->count = 0;
  auto ids = strict::read_setting("FAKE_DEVICES");
  for (std::string id; ids >> id;) std::copy_n(id.c_str(), id.size() + 1, devices->ids.at(devices->count++).begin());
  return 0;
}

EXPORT int rknn_init2(Context** context, const char* model, std::uint32_t bytes, std::uint32_t flags,
                      const char** device_id) {
  strict::log_event("device", *device_id);
  return initialize(context, model, bytes, flags, nullptr);
}
#endif

EXPORT int rknn_init(Context** context, const char* model, std::uint32_t bytes, std::uint32_t flags) {
  INJECT_FAILURE();
  const bool has_one_device = strict::read_setting("FAKE_DEVICES").str().find(' ') == std::string::npos;
  REQUIRE(flags == 0 && has_one_device);
  return initialize(context, model, bytes, flags, nullptr);
}
#else
EXPORT int rknn_init(Context** context, const char* model, std::uint32_t bytes, std::uint32_t flags,
                     Context** extension) {
  INJECT_FAILURE();
  REQUIRE((flags & ~(kShareWeights | kKeepPriority | kNoCacheSync[kInputs] | kNoCacheSync[kOutputs])) == 0);
  REQUIRE(((flags & kShareWeights) != 0) == (extension != nullptr));
  return initialize(context, model, bytes, flags, extension == nullptr ? nullptr : *extension);
}
#endif

EXPORT int rknn_destroy(Context* context) {
  REQUIRE(context->dependant_count == 0 && context->user_count == 0);
  if (context->parent != nullptr) --context->parent->dependant_count;
  delete context;
  --strict::live_handle_count;
  return 0;
}

EXPORT int rknn_query(Context* context, int query, void* answer, std::uint32_t bytes) {
  enum Query : std::uint8_t {
    kCounts = 0,
    kOrdinary = 1,
    kVersion = 5,
    kNative = 8,
    kCurrent = 14,
    kCurrentNative = 16
  };
  ENTER(context);
  const auto& tensors = context->get_tensors();
  if (query == kCounts) {
    const std::array counts = {static_cast<std::uint32_t>(tensors[kInputs].size()),
                               static_cast<std::uint32_t>(tensors[kOutputs].size())};
    REQUIRE(bytes == sizeof counts);
    std::memcpy(answer, counts.data(), bytes);
    return 0;
  }
  if (query == kVersion) {
    const std::array<std::array<char, 256>, 2> versions = {{{"fake"}, {"none"}}};
    REQUIRE(bytes == sizeof versions);
    std::memcpy(answer, versions.data(), bytes);
    return 0;
  }

  // Each query for outputs follows the one for inputs.
  const int side = query <= kOrdinary + 1 ? query - kOrdinary : query % 2;
  const int kind = query - side;
  const bool is_current = kind == kCurrent || kind == kCurrentNative;
  REQUIRE(kind == kOrdinary || (TOOLKIT == 2 && (kind == kNative || is_current)));
  REQUIRE(kind == kOrdinary || (is_current ? context->has_shapes : !context->model.is_dynamic));
  if (kind == kNative && secure_getenv("FAKE_NO_NATIVE_QUERY") != nullptr) return kInvalidParameter;
  const std::uint32_t index = *static_cast<const std::uint32_t*>(answer);
  REQUIRE(bytes == kAttrBytes && index < tensors[side].size());
  const Tensor& tensor = tensors[side][index];
  std::memcpy(answer, kind == kNative || kind == kCurrentNative ? &tensor.native : &tensor.ordinary, bytes);
  return 0;
}

struct Input {
  std::uint32_t index;
  std::uint8_t* buf;
  std::uint32_t size;
  std::uint8_t pass_through;
  std::uint32_t type, fmt;
};

struct Output {
  std::uint8_t want_float, is_prealloc;
  std::uint32_t index;
  std::uint8_t* buf;
  std::uint32_t size;
};

EXPORT int rknn_inputs_set(Context* context, std::uint32_t count, Input* inputs) {
  ENTER(context);
  const auto& tensors = context->get_tensors()[kInputs];
  REQUIRE(TOOLKIT == 1 || FULL);
  REQUIRE(count == tensors.size() && context->stage != Stage::outputs_taken && !context->was_bound);
  context->copies[kInputs].resize(count);
  for (const Input& input : std::span(inputs, count)) {
    const Tensor& tensor = tensors.at(input.index);
    strict::Bytes& native = context->copies[kInputs][input.index];
    if (input.pass_through != 0) {
      REQUIRE(input.size == tensor.get_native_bytes());
      native.assign(input.buf, input.buf + input.size);
      continue;
    }
    const std::size_t element_bytes = get_element_bytes(input.type);
    REQUIRE(input.fmt == tensor.ordinary.fmt && input.size == tensor.ordinary.n_elems * element_bytes);
    native.assign(tensor.get_native_bytes(), 0);
    for (std::size_t index = 0; index < tensor.native_indices.size(); ++index) {
      const double value = load_element(input.type, input.buf + (tensor.ordinary_indices[index] * element_bytes));
      store_element(tensor.native.type, convert_input(tensor, index, value),
                    &native.at(tensor.native_indices[index] * get_element_bytes(tensor.native.type)));
    }
  }
  context->stage = Stage::inputs_set;
  return 0;
}

EXPORT int rknn_outputs_get(Context* context, std::uint32_t count, Output* outputs, void* /*extension*/) {
  ENTER(context);
  const auto& tensors = context->get_tensors()[kOutputs];
  REQUIRE(context->stage == Stage::finished && count == tensors.size());
  for (const Output& output : std::span(outputs, count)) {
    const Tensor& tensor = tensors.at(output.index);
    const std::uint32_t type = output.want_float != 0 ? std::uint32_t{kFloat32} : tensor.ordinary.type;
    REQUIRE(type <= kBool && output.is_prealloc == 1 &&
            output.size == tensor.ordinary.n_elems * get_element_bytes(type));
    const strict::Bytes& native = context->copies[kOutputs][output.index];
    for (std::size_t index = 0; index < tensor.native_indices.size(); ++index) {
      double value = load_element(tensor.native.type,
                                  &native.at(tensor.native_indices[index] * get_element_bytes(tensor.native.type)));
      if (type == kFloat32) value = (value - get_zero_point(tensor.native)) * get_scale(tensor.native);
      store_element(type, value, output.buf + (tensor.ordinary_indices[index] * get_element_bytes(type)));
    }
  }
  context->stage = Stage::outputs_taken;
  return 0;
}

EXPORT int rknn_outputs_release(Context* context, std::uint32_t /*count*/, Output* /*outputs*/) {
  REQUIRE(context->stage == Stage::outputs_taken);
  context->stage = Stage::idle;
  return 0;
}

namespace {

void sync_caches(Memory& memory, Side side) {
  if (side == kInputs) {
    std::copy_n(memory.host, memory.device.size(), memory.device.data());
  } else {
    std::ranges::copy(memory.device, memory.host);
  }
}

void sync_bound_memory(Context& context, Side side) {
  if ((context.flags & kNoCacheSync[side]) != 0) return;
  for (const auto& [index, memory] : context.bound[side]) sync_caches(*memory, side);
}

}  // namespace

EXPORT int rknn_run(Context* context, void* /*extension*/) {
  ENTER(context);
  REQUIRE(context->has_shapes || !context->model.is_dynamic);
  const auto& tensors = context->get_tensors();
  auto& buffers = context->run_buffers;
  for (auto& side : buffers) side.clear();
  if (context->stage == Stage::inputs_set) {
    context->copies[kOutputs].clear();
    for (const Tensor& output : tensors[kOutputs]) context->copies[kOutputs].emplace_back(output.get_native_bytes());
    for (const Side side : {kInputs, kOutputs}) {
      for (strict::Bytes& copy : context->copies[side]) buffers[side].push_back(copy.data());
    }
    context->stage = Stage::finished;
  } else {
    for (const Side side : {kInputs, kOutputs}) {
      REQUIRE(context->bound[side].size() == tensors[side].size());
      for (const auto& [index, memory] : context->bound[side]) buffers[side].push_back(memory->device.data());
    }
  }
  if (secure_getenv("FAKE_LOG_ACCESS") != nullptr) strict::log_event("access", "run");
  strict::simulate_latency([&] {
    sync_bound_memory(*context, kInputs);
    compute_outputs(tensors, buffers);
    sync_bound_memory(*context, kOutputs);
  });
  return 0;
}

#ifndef RK3399PRO
namespace {

Memory* create_memory(Context* context, std::uint8_t* address, std::uint32_t bytes) {
  const ContextUse use(context);
  if (!use.is_exclusive) strict::record_fault(__func__, "use.is_exclusive");
  ++strict::live_handle_count;
  ++context->dependant_count;
  return new Memory{address, {}, strict::Bytes(bytes, 0xAB), context};
}

/// The attributes do not say which side they are of, so only the name can.
const Tensor* find_tensor(Context& context, const Attr& attr, Side& found_side) {
  const Tensor* found = nullptr;
  for (const Side side : {kInputs, kOutputs}) {
    for (const Tensor& tensor : context.get_tensors()[side]) {
      if (tensor.native.name != attr.name) continue;
      if (found != nullptr || attr.name[0] == '\0') return nullptr;
      found = &tensor;
      found_side = side;
    }
  }
  return found;
}

}  // namespace

EXPORT Memory* rknn_create_mem(Context* context, std::conditional_t<TOOLKIT == 1, std::uint64_t, std::uint32_t> bytes) {
  if (strict::get_injected_status(__func__) != 0) return nullptr;
  strict::Bytes own(bytes, 0xCD);
  Memory* memory = create_memory(context, own.data(), bytes);
  memory->own = std::move(own);
  return memory;
}

#if TOOLKIT == 2
EXPORT Memory* rknn_create_mem_from_fd(Context* context, int /*descriptor*/, std::uint8_t* address, std::uint32_t bytes,
                                       int offset) {
  strict::log_event("import", std::to_string(offset));
  return create_memory(context, address + offset, bytes);
}
#endif

EXPORT int rknn_destroy_mem(Context* context, Memory* memory) {
  ENTER(context);
  REQUIRE(memory->context == context);
  for (auto& side : context->bound) std::erase_if(side, [&](const auto& entry) { return entry.second == memory; });
  delete memory;
  --context->dependant_count;
  --strict::live_handle_count;
  return 0;
}

EXPORT int rknn_set_io_mem(Context* context, Memory* memory, Attr* attr) {
  ENTER(context);
  const Model& model = context->model;
  Side side = kInputs;
  const Tensor* tensor = find_tensor(*context, *attr, side);
  REQUIRE(tensor != nullptr && attr->index == tensor->native.index && memory->context == context);
  const Attr& native = tensor->native;
  REQUIRE(attr->fmt == native.fmt && attr->type == native.type && attr->dims == native.dims);
  REQUIRE(TOOLKIT == 1 || side == kOutputs || attr->pass_through == 1);
  REQUIRE(memory->device.size() >= tensor->get_native_bytes());

  const bool is_duplicate_of_batch_model = context->is_duplicate && model.batch_factor > 1;
  REQUIRE(!is_duplicate_of_batch_model);
  const bool is_oversized_dynamic_output =
      model.is_dynamic && side == kOutputs && memory->device.size() > tensor->get_native_bytes();
  REQUIRE(!is_oversized_dynamic_output);
  const bool has_padded_graph_batch =
      native.fmt == kNhwc && native.dims[0] > model.batch_factor && native.w_stride > native.dims[2];
  const bool kills_32_bit_runtime =
      sizeof(void*) == 4 && FULL && side == kInputs && (native.n_dims == 1 || has_padded_graph_batch);
  REQUIRE(!kills_32_bit_runtime);

  context->bound[side][attr->index] = memory;
  context->was_bound = true;
  return 0;
}
#endif

#if FULL
EXPORT int rknn_mem_sync(Context* context, Memory* memory, int direction) {
  ENTER(context);
  for (const Side side : {kInputs, kOutputs}) {
    if ((direction & (1 << side)) == 0) continue;
    const bool is_synced_twice = (context->flags & kNoCacheSync[side]) == 0;
    REQUIRE(!is_synced_twice);
    sync_caches(*memory, side);
  }
  return 0;
}

EXPORT int rknn_dup_context(Context** original, Context** copy) {
  ENTER(*original);
  *copy = create_context(*original, (*original)->flags, true);
  return 0;
}

EXPORT int rknn_set_core_mask(Context* context, std::uint32_t mask) {
  ENTER(context);
  REQUIRE(context->model.core_count > 1 && mask < 1U << context->model.core_count && mask != 5 && mask != 6);
  strict::log_event("core_mask", std::to_string(mask));
  return 0;
}

EXPORT int rknn_set_batch_core_num(Context* context, std::uint32_t count) {
  ENTER(context);
  REQUIRE(count <= context->model.core_count);
  strict::log_event("batch_cores", std::to_string(count));
  return 0;
}

EXPORT int rknn_set_input_shapes(Context* context, std::uint32_t count, Attr* inputs) {
  ENTER(context);
  const auto has_shapes = [&](const auto& set) {
    const auto get_dims = [](const Tensor& tensor) { return tensor.ordinary.dims; };
    return std::ranges::equal(set.second[kInputs], std::span(inputs, count), {}, get_dims, &Attr::dims);
  };
  const auto found = std::ranges::find_if(context->model.shape_sets, has_shapes);
  REQUIRE(context->model.is_dynamic && found != context->model.shape_sets.end());
  context->shape_set = found->first;
  context->has_shapes = true;
  context->bound = {};
  return 0;
}

/// rknn_custom_op: two numbers, the operator's type, and members that are not read here.
struct CustomOperator {
  std::uint32_t version, target;
  std::array<char, 256> type;
  std::array<char, sizeof(void*) == 8 ? 568 : 552> rest;
};

EXPORT int rknn_register_custom_ops(Context* context, const CustomOperator* operators, std::uint32_t count) {
  ENTER(context);
  if (std::exchange(context->has_custom_operators, true)) return kFailed;
  for (const CustomOperator& entry : std::span(operators, count)) strict::log_event("operator", entry.type.data());
  return 0;
}

#ifdef __x86_64__
/// With LD_PRELOAD, this logs DMA_BUF_IOCTL_SYNC. On this ABI a variadic call passes its pointer like a fixed one.
EXPORT int ioctl(int descriptor, std::uint64_t request, std::uint64_t* argument) {
  constexpr std::uint64_t kSync = 0x40086200;
  constexpr std::uint64_t kEnd = 4;
  if (request == kSync) strict::log_event("access", (*argument & kEnd) != 0 ? "END" : "START");
  return static_cast<int>(syscall(SYS_ioctl, descriptor, request, argument));
}
#endif

/// This library also serves as one of custom operators.
EXPORT const CustomOperator* get_rknn_custom_op() {
  static const CustomOperator kOperator{1, 1, {"FakeOperator"}, {}};
  return &kOperator;
}
#endif
