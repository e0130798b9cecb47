#include "app/result_text.hpp"

#include <fmt/format.h>

#include "app/words.hpp"

namespace npuio::app {
namespace {

using Rows = std::vector<TextFormatter::Row>;

/// Reports a setting that the command used.
void add_setting(TextFormatter& formatter, std::string_view title, std::string_view value) {
  formatter.add_paragraph(fmt::format("{}: {}", title, value), 0, TextAttribute::dim);
}

std::string format_box(const std::optional<Box>& box) {
  return box ? fmt::format("{:7.1f} {:7.1f} {:7.1f} {:7.1f}", box->x1, box->y1, box->x2, box->y2) : "";
}

void add_frame(TextFormatter& formatter, const std::string& name, const DecodedFrame& frame) {
  const bool has_boxes = frame.task == Task::detection;
  const std::string title = has_boxes ? name + ": " + format_count(std::ssize(frame.entries), "detection") : name;
  formatter.add_paragraph(title, 0, TextAttribute::bold);
  if (frame.entries.empty()) return;
  const char* score_heading = frame.task == Task::segmentation ? "share" : "score";
  Rows rows = {{.cells = {"class", "label", score_heading, has_boxes ? "     x1      y1      x2      y2" : ""}}};
  for (const ResultEntry& entry : frame.entries) {
    rows.push_back({.cells = {std::to_string(entry.class_index), entry.label, fmt::format("{:.3f}", entry.score),
                              format_box(entry.box)}});
  }
  formatter.add_table(std::move(rows));
}

void add_frame(TextFormatter& formatter, const std::string& name, const std::vector<OutputSummary>& summaries) {
  formatter.add_paragraph(name, 0, TextAttribute::bold);
  Rows rows = {{.cells = {"output", "shape", "lowest", "highest"}}};
  for (const OutputSummary& summary : summaries) {
    rows.push_back({.cells = {summary.name, to_string(summary.shape), fmt::format("{:.6g}", summary.lowest),
                              fmt::format("{:.6g}", summary.highest)}});
  }
  formatter.add_table(std::move(rows));
}

void add_frames(TextFormatter& formatter, std::span<const FrameResult> frames,
                std::span<const std::string> written_files) {
  for (const FrameResult& frame : frames) {
    formatter.add_blank_line();
    std::visit([&](const auto& content) { add_frame(formatter, frame.name, content); }, frame.content);
  }
  if (!written_files.empty()) formatter.add_blank_line();
  for (const std::string& path : written_files) formatter.add_paragraph("wrote " + path);
}

}  // namespace

void add_stage_table(TextFormatter& formatter, std::span<const StageTiming> stages) {
  Rows rows = {{.cells = {"stage, in ms", "median", "90%", "99%", "runs"}}};
  for (const StageTiming& timing : stages) {
    rows.push_back({.cells = {timing.stage, fmt::format("{:.4f}", timing.p50_ms), fmt::format("{:.4f}", timing.p90_ms),
                              fmt::format("{:.4f}", timing.p99_ms), std::to_string(timing.run_count)}});
  }
  formatter.add_table(std::move(rows));
}

std::string format_text(const PackResult& result, const TextStyle& style) {
  TextFormatter formatter(style);
  for (std::size_t index = 0; index < result.files.size(); ++index) {
    const PackedFile& file = result.files[index];
    // Later files repeat the pre-processing of the first one for their input.
    if (index < result.input_count && file.image_input)
      add_setting(formatter, "input", format_image_input(*file.image_input));
    formatter.add_paragraph(fmt::format("wrote {} ({} bytes)", file.path.string(), file.bytes));
  }
  return formatter.take_text();
}

std::string format_text(const UnpackResult& result, const TextStyle& style) {
  TextFormatter formatter(style);
  add_setting(formatter, "dump",
              fmt::format("{} in the form '{}'", format_count(result.dump_frame_count, "frame"), result.dump_form));
  if (result.head) add_setting(formatter, "head", format_head(*result.head));
  add_frames(formatter, result.frames, result.written_files);
  return formatter.take_text();
}

std::string format_text(const RunResult& result, const TextStyle& style) {
  TextFormatter formatter(style);
  add_setting(formatter, "backend",
              result.backend == "twin"
                  ? "twin, which models the compiled model's I/O on the CPU, not the NPU's arithmetic"
                  : result.backend);
  if (result.head) add_setting(formatter, "head", format_head(*result.head));
  for (const TensorDesc& input : result.image_inputs)
    add_setting(formatter, result.get_input_title(input), format_image_input(input));
  add_frames(formatter, result.frames, result.written_files);
  return formatter.take_text();
}

std::string format_text(const BenchResult& result, const TextStyle& style) {
  TextFormatter formatter(style);
  formatter.add_paragraph(
      fmt::format("{} on {}, {}; pre-processing is from a {}x{} BGR frame", result.model.string(), result.backend,
                  result.instruction_set, kBenchFrameSize.width, kBenchFrameSize.height),
      0, TextAttribute::bold);
  add_stage_table(formatter, result.stages);
  formatter.add_paragraph(fmt::format("throughput: {:.1f} runs per second with {}", result.throughput_per_second,
                                      format_count(result.worker_count, "worker")),
                          2);
  if (result.backend == "twin")
    formatter.add_paragraph("The twin runs on the CPU: its inference time says nothing about the NPU's.", 2,
                            TextAttribute::yellow);
  return formatter.take_text();
}

std::string format_text(std::span<const BackendStatus> backends, const TextStyle& style) {
  Rows rows = {{.cells = {"backend", "models", "here"}}};
  for (const BackendStatus& backend : backends) {
    const bool shows_search_paths = backend.available || style.verbose;
    const std::string& detail = backend.detail;
    rows.push_back({.cells = {backend.name, backend.formats, backend.available ? "yes" : "no"},
                    .notes = {shows_search_paths ? detail : detail.substr(0, detail.find(". It was searched for"))}});
  }
  TextFormatter formatter(style);
  formatter.add_table(std::move(rows), 0);
  formatter.add_blank_line();
  formatter.add_paragraph(
      "Any compiled model also runs with --twin SOURCE. Add --verbose for how to get each runtime.");
  return formatter.take_text();
}

}  // namespace npuio::app
