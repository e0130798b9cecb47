// A FlatBuffer's offsets point forward, so new tables go in front of the old file and refer to its contents.
// Slots are those of TensorFlow Lite's schema.fbs.
#include "backends/litert/output_copies.hpp"

#include <flatbuffers/flatbuffer_builder.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "tensor/checked.hpp"
#include "tensor/limits.hpp"

namespace npuio::backends::litert {
namespace {

using Offset = flatbuffers::Offset<void>;
using Position = std::uint64_t;  ///< bytes from the start of the old file

enum ModelSlot : std::uint8_t { kVersion, kOperatorCodes, kGraphs, kBuffers = 4, kModelSlotCount = 10 };
enum GraphSlot : std::uint8_t { kTensors, kGraphInputs, kGraphOutputs, kOperators, kGraphSlotCount = 5 };
enum OperatorSlot : std::uint8_t { kCodeIndex, kOperatorInputs, kOperatorOutputs, kCustomOptionsOffset = 9 };
enum CodeSlot : std::uint8_t { kDeprecatedCode = 0, kBuiltinCode = 3 };
constexpr int kTensorTypeSlot = 1;
constexpr int kBufferOffsetSlot = 1;
constexpr std::int8_t kCast = 53;
/// CAST takes every numeric type but these two, complex128 and uint64.
constexpr std::array<std::int8_t, 2> kUncopiedTypes = {11, 12};
/// The weights keep their alignment, up to this.
constexpr std::int64_t kAlignment = 32;

class ModelRewriter {
 public:
  explicit ModelRewriter(const Source& model)
      : model_(model), end_(round_up(static_cast<std::int64_t>(model.size()), kAlignment)), root_(follow_offset(0)) {}

  Source rewrite() {
    const std::vector<Position> graphs = list_tables(root_, kGraphs);
    std::vector<Offset> codes = refer_to_tables(root_, kOperatorCodes);
    std::vector<Offset> tensors = refer_to_tables(graphs.at(0), kTensors);
    std::vector<Offset> operators = refer_to_tables(graphs[0], kOperators);
    builder_.Pad(end_ - model_.size());
    builder_.PushBytes(reinterpret_cast<const std::uint8_t*>(model_.map().data()), model_.size());
    builder_.TrackMinAlign(kAlignment);

    // The operators use a new tensor instead of the output, which a CAST then writes.
    std::map<std::int32_t, std::int32_t> replacements;
    for (const std::int32_t output : find_computed_outputs(graphs[0])) {
      replacements[output] = static_cast<std::int32_t>(tensors.size());
      tensors.push_back(Offset(tensors.at(output)));
      operators.push_back(add_cast(static_cast<std::uint32_t>(codes.size()), replacements[output], output));
    }
    codes.push_back(add_cast_code());

    std::vector<Offset> new_graphs = refer_to_tables(root_, kGraphs);
    new_graphs[0] = copy_table(graphs[0], {kTensors, kGraphSlotCount},
                               {{kTensors, add_vector(tensors)}, {kOperators, add_vector(operators)}});
    builder_.Finish(copy_table(root_, {kOperatorCodes, kModelSlotCount},
                               {{kOperatorCodes, add_vector(codes)}, {kGraphs, add_vector(new_graphs)}}),
                    "TFL3");

    std::string bytes(reinterpret_cast<const char*>(builder_.GetBufferPointer()), builder_.GetSize());
    const std::uint64_t shift = bytes.size() - end_;
    replace_tensor_indices(graphs[0], replacements, &bytes[shift]);
    shift_file_offsets(graphs, shift, &bytes[shift]);
    return Source::own(std::move(bytes));
  }

 private:
  struct SlotRange {
    int begin;
    int end;
  };

  [[nodiscard]] Position follow_offset(Position position) const { return position + model_.u32(position); }

  /// 0 if the field is absent.
  [[nodiscard]] Position find_field(Position table, int slot) const {
    const Position vtable = table - model_.get<std::int32_t>(table);
    const flatbuffers::voffset_t entry = flatbuffers::FieldIndexToOffset(slot);
    const auto offset = entry < model_.get<std::uint16_t>(vtable) ? model_.get<std::uint16_t>(vtable + entry) : 0;
    return offset == 0 ? 0 : table + offset;
  }

  /// The position of each element of a vector of tables or of 32-bit numbers.
  [[nodiscard]] std::vector<Position> list_elements(Position table, int slot) const {
    const Position field = find_field(table, slot);
    if (field == 0) return {};
    const Position vector = follow_offset(field);
    model_.require(vector + 4, std::uint64_t{4} * model_.u32(vector));
    std::vector<Position> elements(model_.u32(vector));
    for (std::size_t index = 0; index < elements.size(); ++index) elements[index] = vector + (4 * (index + 1));
    return elements;
  }

  [[nodiscard]] std::vector<Position> list_tables(Position table, int slot) const {
    std::vector<Position> tables = list_elements(table, slot);
    for (Position& position : tables) position = follow_offset(position);
    return tables;
  }

  /// The builder counts offsets from the end.
  [[nodiscard]] Offset refer_to(Position position) const {
    model_.require(position, 4);
    return {static_cast<flatbuffers::uoffset_t>(end_ - position)};
  }

  [[nodiscard]] std::vector<Offset> refer_to_tables(Position table, int slot) const {
    std::vector<Offset> offsets;
    for (const Position position : list_tables(table, slot)) offsets.push_back(refer_to(position));
    return offsets;
  }

  /// The graph's outputs that an operator writes, each once.
  [[nodiscard]] std::vector<std::int32_t> find_computed_outputs(Position graph) const {
    std::map<std::int32_t, bool> is_written;
    for (const Position element : list_elements(graph, kGraphOutputs)) is_written[model_.get<std::int32_t>(element)];
    for (const Position node : list_tables(graph, kOperators)) {
      for (const Position element : list_elements(node, kOperatorOutputs)) {
        const auto output = is_written.find(model_.get<std::int32_t>(element));
        if (output != is_written.end()) output->second = true;
      }
    }
    const std::vector<Position> tensors = list_tables(graph, kTensors);
    std::vector<std::int32_t> outputs;
    for (const auto& [index, has_writer] : is_written) {
      const Position type = find_field(tensors.at(index), kTensorTypeSlot);
      const bool is_castable = type == 0 || std::ranges::count(kUncopiedTypes, model_.get<std::int8_t>(type)) == 0;
      if (has_writer && is_castable) outputs.push_back(index);
    }
    return outputs;
  }

  Offset add_vector(const std::vector<Offset>& tables) { return builder_.CreateVector(tables).Union(); }

  Offset add_cast(std::uint32_t code_index, std::int32_t input, std::int32_t output) {
    const auto inputs = builder_.CreateVector(&input, 1);
    const auto outputs = builder_.CreateVector(&output, 1);
    const auto start = builder_.StartTable();
    builder_.AddElement<std::uint32_t>(flatbuffers::FieldIndexToOffset(kCodeIndex), code_index);
    builder_.AddOffset(flatbuffers::FieldIndexToOffset(kOperatorInputs), inputs);
    builder_.AddOffset(flatbuffers::FieldIndexToOffset(kOperatorOutputs), outputs);
    return {builder_.EndTable(start)};
  }

  Offset add_cast_code() {
    const auto start = builder_.StartTable();
    builder_.AddElement<std::int32_t>(flatbuffers::FieldIndexToOffset(kBuiltinCode), kCast);
    builder_.AddElement<std::int8_t>(flatbuffers::FieldIndexToOffset(kDeprecatedCode), kCast);
    return {builder_.EndTable(start)};
  }

  /// The slots before `offset_slots` hold 32-bit numbers. Those after it are for debugging, and are left out.
  Offset copy_table(Position table, SlotRange offset_slots, const std::map<int, Offset>& replaced) {
    const auto start = builder_.StartTable();
    for (int slot = 0; slot < offset_slots.end; ++slot) {
      const flatbuffers::voffset_t entry = flatbuffers::FieldIndexToOffset(slot);
      const Position field = find_field(table, slot);
      if (replaced.contains(slot)) {
        builder_.AddOffset(entry, replaced.at(slot));
      } else if (field != 0 && slot < offset_slots.begin) {
        builder_.AddElement<std::uint32_t>(entry, model_.u32(field));
      } else if (field != 0) {
        builder_.AddOffset(entry, refer_to(follow_offset(field)));
      }
    }
    return {builder_.EndTable(start)};
  }

  void replace_tensor_indices(Position graph, const std::map<std::int32_t, std::int32_t>& replacements,
                              char* old_file) const {
    for (const Position node : list_tables(graph, kOperators)) {
      for (const int slot : {kOperatorInputs, kOperatorOutputs}) {
        for (const Position element : list_elements(node, slot)) {
          const auto replacement = replacements.find(model_.get<std::int32_t>(element));
          if (replacement != replacements.end()) std::memcpy(old_file + element, &replacement->second, 4);
        }
      }
    }
  }

  /// Data outside the FlatBuffer is located from the start of the file. The values 0 and 1 mean that there is none.
  void shift_file_offsets(const std::vector<Position>& graphs, std::uint64_t shift, char* old_file) const {
    const auto shift_field = [&](Position field) {
      if (field == 0 || model_.get<std::uint64_t>(field) <= 1) return;
      const std::uint64_t offset = model_.get<std::uint64_t>(field) + shift;
      std::memcpy(old_file + field, &offset, sizeof offset);
    };
    for (const Position buffer : list_tables(root_, kBuffers)) shift_field(find_field(buffer, kBufferOffsetSlot));
    for (const Position graph : graphs) {
      for (const Position node : list_tables(graph, kOperators)) shift_field(find_field(node, kCustomOptionsOffset));
    }
  }

  Source model_;
  std::uint64_t end_;  ///< of the old file, padded
  Position root_;
  flatbuffers::FlatBufferBuilder builder_;
};

}  // namespace

Source append_output_copies(const Source& model) {
  constexpr Limit kModelBytes{2000 * limits::kMiB, "the size in bytes of a model for LiteRT"};
  kModelBytes.check(model.size());
  return ModelRewriter(model).rewrite();
}

}  // namespace npuio::backends::litert
