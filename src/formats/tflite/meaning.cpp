// TFLite metadata (metadata_schema.fbs), and the files in the zip that follows the model.
#include <algorithm>

#include "formats/common/flatbuffer.hpp"
#include "formats/common/labels.hpp"
#include "formats/common/ultralytics.hpp"
#include "formats/tflite/tflite.hpp"
#include "tensor/describe.hpp"
#include "tensor/features.hpp"
#include "tensor/text.hpp"

namespace npuio::tflite {
namespace {

enum TensorSlot : std::uint8_t { kName = 0, kContent = 3, kProcessUnits = 4, kFiles = 6 };
enum ContentType : std::uint8_t { kImage = 2, kBoundingBox = 3 };
enum UnitType : std::uint8_t { kNormalization = 1, kThreshold = 3 };
enum FileType : std::uint8_t { kAxisLabels = 2, kValueLabels = 3 };

/// A union is two slots: its type, then its table.
std::optional<FlatTable> get_union_value(const std::optional<FlatTable>& holder, std::uint8_t type) {
  return holder && holder->number<std::uint8_t>(0) == type ? holder->table(1) : std::nullopt;
}

std::optional<FlatTable> find_unit(const FlatTable& tensor, UnitType type) {
  for (const FlatTable& unit : tensor.tables(kProcessUnits, limits::kNesting)) {
    if (auto options = get_union_value(unit, type)) return options;
  }
  return std::nullopt;
}

void import_input(const FlatTable& tensor, TensorDesc& input) {
  const auto properties = get_union_value(tensor.table(kContent), kImage);
  ImageMeaning* image = properties ? as_image(input) : nullptr;
  if (image == nullptr) return;
  if (properties->number<std::int8_t>(0) == 1) image->channels = stated(ChannelOrder::rgb, Origin::file);
  if (const auto options = find_unit(tensor, kNormalization)) {
    declare_normalization(input, options->numbers<float>(0, limits::kRank), options->numbers<float>(1, limits::kRank),
                          Origin::file);
  }
}

/// `index` gives the column of each of the type's four values.
std::optional<OutputMeaning> read_box(const FlatTable& box) {
  constexpr std::array<std::array<Field, 4>, 3> kTypes = {{{Field::x1, Field::y1, Field::x2, Field::y2},
                                                           {Field::x1, Field::y1, Field::w, Field::h},
                                                           {Field::cx, Field::cy, Field::w, Field::h}}};
  const int type = box.number<std::uint8_t>(1);
  std::vector<std::uint32_t> columns = box.numbers<std::uint32_t>(0, limits::kRank);
  const std::vector<std::uint32_t> in_order = {0, 1, 2, 3};
  if (columns.empty()) columns = in_order;
  if (type < 1 || type > 3 || !std::ranges::is_permutation(columns, in_order)) return std::nullopt;
  OutputMeaning meaning{std::vector<Column>(4), Origin::file};
  for (std::size_t value = 0; value < 4; ++value) meaning.columns[columns[value]] = {kTypes[type - 1][value]};
  meaning.box_units = stated(box.number<std::int8_t>(2) == 0 ? BoxUnits::normalized : BoxUnits::pixels, Origin::file);
  return meaning;
}

void import_output(const FlatTable& tensor, const FileTree* zip, TensorDesc& output, HeadMeaning& head) {
  for (const FlatTable& entry : tensor.tables(kFiles, limits::kNesting)) {
    const auto type = entry.number<std::int8_t>(2);
    const std::string name = entry.text(0);
    if (head.labels || !is_feature_enabled("zip") || (type != kAxisLabels && type != kValueLabels)) continue;
    if (zip == nullptr || !zip->has(name)) fail("its label file '{}' is missing, so the model may be truncated", name);
    head.labels = stated(with_error_context(name, [&] { return parse_labels(zip->read_text(name)); }), Origin::file);
  }
  if (const auto options = find_unit(tensor, kThreshold))
    head.threshold = stated(options->number<float>(0), Origin::file);
  // The operator's own list of outputs is better evidence than names, which are often in the wrong order.
  if (output.producer == "TFLite_Detection_PostProcess") return;
  const std::string name = to_lowercase(tensor.text(kName));
  if (const auto box = get_union_value(tensor.table(kContent), kBoundingBox)) output.meaning = read_box(*box);
  if (name == "category") output.meaning = {{{Field::class_id}}, Origin::file};
  if (name == "score") output.meaning = {{{Field::score}}, Origin::file};
  if (name == "number of detections") output.meaning = {{{Field::count}}, Origin::file};
}

void import_metadata(const Source& bytes, const FileTree* zip, Model& model) {
  FlatBuffer buffer(bytes);
  const FlatTable root = buffer.root();
  if (root.count(3) == 0) return;
  const FlatTable graph = root.at(3, 0);
  if (graph.count(2) == std::ssize(model.inputs)) {
    for (std::int64_t index = 0; auto& input : model.inputs) import_input(graph.at(2, index++), input);
  }
  if (graph.count(3) != std::ssize(model.outputs)) return;
  for (std::int64_t index = 0; auto& output : model.outputs)
    import_output(graph.at(3, index++), zip, output, model.head);
  const auto count = [&](Field field) {
    return std::ranges::count_if(model.outputs,
                                 [&](auto& output) { return output.meaning && output.meaning->has(field); });
  };
  if (count(Field::score) == 1 && count(Field::class_id) == 1 && count(Field::x1) + count(Field::cx) == 1) {
    model.head.nms = stated(false, Origin::file);
  } else {
    for (auto& output : model.outputs) output.meaning.reset();
  }
}

std::optional<Source> find_appended_zip(const Source& file) {
  // The record that ends a zip gives the size of the list of members before it, and where that list starts.
  constexpr std::uint64_t kEndRecordBytes = 22;
  if (file.size() < kEndRecordBytes || !file.has_at(file.size() - kEndRecordBytes, "PK\x05\x06")) return std::nullopt;
  const Source end = file.slice(file.size() - kEndRecordBytes);
  if (end.get<std::uint16_t>(10) == 0) return std::nullopt;
  limits::kSidecarFileBytes.check(end.u32(12));
  // Offsets count from the model's start or from the zip's. The list's actual offset shows which.
  return file.slice(file.size() - kEndRecordBytes - end.u32(12) - end.u32(16));
}

/// Newer Ultralytics exports hold metadata.json; older ones a single file with a Python literal.
void import_ultralytics_entry(const FileTree& zip, Model& model) {
  const bool is_json = zip.has("metadata.json");
  if (!is_json && zip.files().size() != 1) return;
  const std::string text = zip.read_text(is_json ? "metadata.json" : zip.files()[0]);
  if (!is_json && !text.starts_with("{'")) return;
  import_ultralytics(is_json ? parse_json(text) : parse_python_literal(text), Origin::file, model);
}

}  // namespace

void import_meaning(const ModelFiles& files, Model& model) {
  const auto appended = find_appended_zip(files.bytes);
  const auto zip = appended && is_feature_enabled("zip")
                       ? require_feature(if_feature_enabled("zip", FileTree::open_zip))(*appended)
                       : nullptr;
  if (appended && !zip) {
    model.warnings.emplace_back(
        "this build of npuio reads no zip files, so it skips the labels and settings appended to the model; state "
        "them in a spec file");
  }
  if (zip) import_ultralytics_entry(*zip, model);
  FlatBuffer buffer(files.bytes);
  const FlatTable root = buffer.root();
  for (const FlatTable& entry : root.tables(6, limits::kTensors)) {
    if (entry.text(0) != "TFLITE_METADATA") continue;
    const FlatTable holder = root.at(4, entry.number<std::uint32_t>(1));
    const Source bytes = holder.has(0)
                             ? Source::borrow(holder.bytes(0))
                             : files.bytes.slice(holder.number<std::uint64_t>(1), holder.number<std::uint64_t>(2));
    if (bytes.has_at(4, "M001")) import_metadata(bytes, zip.get(), model);
    break;
  }
}

}  // namespace npuio::tflite
