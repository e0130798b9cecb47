#include "backends/rknn/api.hpp"

#include <fmt/format.h>

#include "npuio/session.hpp"

namespace npuio::backends::rknn {

Api load_api(const Library& library, RuntimeKind kind) {
  Api api{};
  library.require("rknn_destroy", api.destroy);
  library.require("rknn_query", api.query);
  library.require("rknn_run", api.run);
  library.find("rknn_set_io_mem", api.set_io_mem);
  library.find("rknn_destroy_mem", api.destroy_mem);
  // The mini runtime exports the copying calls, but does not support them.
  if (kind != RuntimeKind::mini) {
    library.require("rknn_inputs_set", api.inputs_set);
    library.require("rknn_outputs_get", api.outputs_get);
    library.require("rknn_outputs_release", api.outputs_release);
  }
  if (kind == RuntimeKind::toolkit1) {
    library.require("rknn_init", api.toolkit1_init);
    library.find("rknn_init2", api.toolkit1_init_on_device);
    library.find("rknn_find_devices", api.find_devices);
    if (api.set_io_mem != nullptr && api.destroy_mem != nullptr)
      library.find("rknn_create_mem", api.toolkit1_create_mem);
    return api;
  }
  library.require("rknn_init", api.init);
  library.require("rknn_create_mem", api.create_mem);
  library.require("rknn_destroy_mem", api.destroy_mem);
  library.find("rknn_create_mem_from_fd", api.create_mem_from_fd);
  if (kind == RuntimeKind::mini) return api;
  library.find("rknn_dup_context", api.dup_context);
  library.find("rknn_set_core_mask", api.set_core_mask);
  library.find("rknn_set_batch_core_num", api.set_batch_core_num);
  library.find("rknn_set_input_shapes", api.set_input_shapes);
  library.find("rknn_register_custom_ops", api.register_custom_ops);
  return api;
}

void check_status(int status, std::string_view call, std::string_view target) {
  // For the statuses -1 to -14.
  constexpr auto kMeanings = std::to_array<std::string_view>(
      {"it failed; the runtime's own log says more (RKNN_LOG_LEVEL=1)",
       "it timed out; check the NPU driver's messages with dmesg",
       "the NPU is unavailable; check that its driver is loaded and its device file readable",
       "memory ran out; use fewer workers or a shorter queue",
       "a parameter is invalid; the runtime may be older than npuio needs (1.4)",
       "the model is invalid or for another chip; compile it for this one, or update the runtime to the toolkit's "
       "version",
       "the context is invalid; open the session again", "an input is invalid; check the session's warnings",
       "an output is invalid; check the session's warnings", "the driver and the runtime do not match; update both",
       "the pre-compiled model does not match the driver; compile it again",
       "the model's optimization level does not match the driver; compile it again",
       "the model is for another chip; compile it for this one",
       "this driver needs a pre-compiled model; compile it with pre_compile=True"});
  if (status >= 0) return;
  const std::string_view meaning =
      status >= -std::ssize(kMeanings) ? kMeanings[-status - 1] : "the code is undocumented";
  const std::string message = fmt::format("{} returned {}: {}", call, status, meaning);
  if (status == kTimedOut) throw Timeout(message);
  // Runtime 1.6.0 reports another chip's model as invalid.
  if ((status == kInvalidModel || status == kWrongChip) && !target.empty())
    fail("{} (the model's target is {})", message, target);
  throw Error(message);
}

}  // namespace npuio::backends::rknn
