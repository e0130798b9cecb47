// Collects what `verify` compares: the inputs' real values, and the device's outputs from dumps or from a run.
#include <algorithm>

#include "app/dumps.hpp"
#include "app/inputs.hpp"
#include "check/diagnose.hpp"
#include "check/findings.hpp"
#include "meaning/load.hpp"
#include "meaning/subgraph_chain.hpp"
#include "session/port.hpp"
#include "tensor/describe.hpp"
#include "tensor/fail.hpp"
#include "tensor/input_conversion.hpp"

namespace npuio {
namespace {

using verification::DiagnosisInput;
using verification::Reals;

/// The values that the input should hold, before they are rounded to its type.
Reals compute_real_input(const TensorDesc& native, const app::Input& input, SessionOptions options, Report& notes) {
  TensorDesc desc = native;
  // Stored values and plain pixels are exact as they are.
  if (input.array.dtype != native.dtype && (native.quantization || is_float(native.dtype))) {
    desc.dtype = DType::float32;
    desc.quantization.reset();
    desc.memory = TensorDesc::dense(desc.fixed_shape(), desc.dtype).memory;
  }
  const bool is_built_in =
      has_built_in_normalization(native) && resolve_input_conversion(native, InputValues::vendor_default).normalization;
  if (is_built_in && !input.frame && !options.normalized && session::looks_normalized(input.array)) {
    options.normalized = true;
    add_finding(notes, "input-normalized", Severity::note, native.name,
                "{} holds small fractions, so it was taken as normalized values, not as pixels", input.name);
  }
  options.on_warning = [](const std::string& /*warning*/) {};
  return verification::to_reals(desc, app::Packer(desc, options)(input).first.bytes());
}

void run_device(const InferenceSession& session, DiagnosisInput& diagnosis_input) {
  for (std::size_t index = 0; const Buffer& buffer : session.input_buffers())
    verification::write_reals(diagnosis_input.inputs[index++], buffer);
  session.run_buffers();
  for (const Buffer& buffer : session.output_buffers())
    diagnosis_input.outputs.push_back(verification::read_reals(buffer));
}

void read_dumps(const VerifyOptions& options, DiagnosisInput& diagnosis_input, Report& notes) {
  app::Dumps dumps(diagnosis_input.compiled.outputs, options.dumps, options.dump_form);
  for (const auto buffer : dumps.read_frame(0))
    diagnosis_input.outputs.push_back(
        verification::to_reals(dumps.get_descs()[diagnosis_input.outputs.size()], buffer));
  if (dumps.get_frame_count() > 1)
    add_finding(notes, "first-frame", Severity::note, "", "the dump has {} frames, and the first was compared",
                dumps.get_frame_count());
  if (dumps.were_reordered())
    add_finding(notes, "outputs-swapped", Severity::error, "",
                "the dumps' sizes show that the outputs are swapped; bind them by name");
}

}  // namespace

Report verify(const std::filesystem::path& source, const std::filesystem::path& compiled,
              std::span<const InputData> inputs, const VerifyOptions& options) {
  const LoadedModel original = open_model(source, {});
  Model model = load(compiled, options.session.load);
  inherit_metadata(original.model, model);
  std::optional<InferenceSession> session;
  try {
    if (options.dumps.empty()) session.emplace(compiled, options.session);
  } catch (const Error& error) {
    fail("{} (To verify outputs that were saved on a board, give them with dumps= or --dump.)", error.what());
  }

  DiagnosisInput diagnosis_input;
  std::vector<std::string> warnings;
  diagnosis_input.source = with_error_context(original.model.name, [&] {
    if (!is_source_format(original.model.format))
      fail("the source must be an ONNX or TFLite model, so that it can run on the CPU");
    return backends::open_backend({original, {}, nullptr, warnings}).backend;
  });
  diagnosis_input.compiled =
      session ? session->native()
              : with_error_context(model.name, [&] { return find_device_tensors(model, options.session.subgraph); });
  if (!model.shape_sets.empty()) diagnosis_input.compiled = model.shape_sets.front();
  for (auto& input : diagnosis_input.compiled.inputs) {
    const auto completed_input = std::ranges::find(model.inputs, input.name, &TensorDesc::name);
    if (completed_input != model.inputs.end())
      std::tie(input.image, input.normalization) = std::tie(completed_input->image, completed_input->normalization);
  }
  if (app::count_input_sets(diagnosis_input.compiled.inputs, inputs.size()) != 1)
    fail("verify takes one image or array for each of the model's {} inputs", diagnosis_input.compiled.inputs.size());

  Report notes;
  for (const InputData& data : inputs)
    diagnosis_input.inputs.push_back(compute_real_input(diagnosis_input.compiled.inputs[diagnosis_input.inputs.size()],
                                                        app::load_input(data), options.session, notes));
  if (session) {
    run_device(*session, diagnosis_input);
  } else {
    read_dumps(options, diagnosis_input, notes);
  }
  Report report = with_error_context(model.name, [&] { return verification::diagnose(diagnosis_input); });
  report.findings.insert(report.findings.end(), notes.findings.begin(), notes.findings.end());
  sort_findings(report);
  return report;
}

}  // namespace npuio
