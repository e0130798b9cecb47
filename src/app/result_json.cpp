#include "app/result_json.hpp"

#include "app/words.hpp"

namespace npuio::app {
namespace {

std::string_view get_entries_key(Task task) {
  if (task == Task::detection) return "detections";
  return task == Task::segmentation ? "segments" : "classes";
}

Json make_entry(const ResultEntry& entry) {
  Json json = Json::object();
  if (const auto& box = entry.box) {
    json["box"] = {to_shortest_decimal(box->x1), to_shortest_decimal(box->y1), to_shortest_decimal(box->x2),
                   to_shortest_decimal(box->y2)};
  }
  if (entry.pixel_count) {
    json["share"] = to_shortest_decimal(entry.score);
    json["pixels"] = *entry.pixel_count;
  } else {
    json["score"] = to_shortest_decimal(entry.score);
  }
  json["class"] = entry.class_index;
  json["label"] = entry.label.empty() ? Json() : Json(entry.label);
  return json;
}

void add_content(const DecodedFrame& decoded, Json& frame) {
  Json entries = Json::array();
  for (const ResultEntry& entry : decoded.entries) entries.push_back(make_entry(entry));
  frame[get_entries_key(decoded.task)] = std::move(entries);
  if (const auto& size = decoded.mask_size) frame["mask"] = {{"height", size->height}, {"width", size->width}};
}

void add_content(const std::vector<OutputSummary>& summaries, Json& frame) {
  Json outputs = Json::array();
  for (const OutputSummary& summary : summaries) {
    outputs.push_back({{"name", summary.name},
                       {"shape", summary.shape},
                       {"lowest", to_shortest_decimal(summary.lowest)},
                       {"highest", to_shortest_decimal(summary.highest)}});
  }
  frame["outputs"] = std::move(outputs);
}

Json make_frames_document(std::span<const FrameResult> frames, Json settings,
                          const std::vector<std::string>& written_files) {
  Json list = Json::array();
  for (const FrameResult& frame : frames) list.push_back(to_json_value(frame));
  return {{"frames", std::move(list)}, {"used", std::move(settings)}, {"files", written_files}};
}

}  // namespace

Json to_json_value(const FrameResult& frame) {
  Json json = {{"name", frame.name}};
  std::visit([&](const auto& content) { add_content(content, json); }, frame.content);
  return json;
}

Json to_json_value(std::span<const StageTiming> stages) {
  Json list = Json::array();
  for (const StageTiming& timing : stages) {
    list.push_back({{"stage", timing.stage},
                    {"p50_ms", timing.p50_ms},
                    {"p90_ms", timing.p90_ms},
                    {"p99_ms", timing.p99_ms},
                    {"runs", timing.run_count}});
  }
  return list;
}

Json to_json_value(const PackResult& result) {
  Json files = Json::array();
  for (const PackedFile& file : result.files) {
    files.push_back({{"file", file.path.string()},
                     {"input", file.input_name},
                     {"tensor", file.tensor_name},
                     {"bytes", file.bytes},
                     {"used", file.image_input ? Json(format_image_input(*file.image_input)) : Json()}});
  }
  return {{"files", std::move(files)}};
}

Json to_json_value(const UnpackResult& result) {
  Json settings = {{"dump", result.dump_form}};
  if (result.head) settings["head"] = to_json_value(*result.head);
  return make_frames_document(result.frames, std::move(settings), result.written_files);
}

Json to_json_value(const RunResult& result) {
  Json settings = {{"backend", result.backend}};
  if (result.head) settings["head"] = to_json_value(*result.head);
  for (const TensorDesc& input : result.image_inputs) settings[result.get_input_title(input)] = to_json_value(input);
  return make_frames_document(result.frames, std::move(settings), result.written_files);
}

Json to_json_value(const BenchResult& result) {
  return {{"backend", result.backend},
          {"instruction_set", result.instruction_set},
          {"workers", result.worker_count},
          {"stages", to_json_value(result.stages)},
          {"throughput_per_second", result.throughput_per_second}};
}

Json to_json_value(std::span<const BackendStatus> backends) {
  Json list = Json::array();
  for (const BackendStatus& backend : backends) {
    list.push_back({{"name", backend.name},
                    {"formats", backend.formats},
                    {"available", backend.available},
                    {"detail", backend.detail}});
  }
  return {{"backends", std::move(list)}};
}

}  // namespace npuio::app
