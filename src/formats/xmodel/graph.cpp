#include "formats/xmodel/graph.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace npuio::xmodel {
namespace {

using OpsByName = std::unordered_map<std::string_view, Op*>;

/// The keys of a string-keyed map, or the items of a list of strings, joined by commas.
std::string read_words(ProtoReader wrapper, bool is_map) {
  std::string words;
  while (wrapper.next(make_bytes_tag(1))) {
    ProtoReader entry = wrapper.message();
    if (is_map && !entry.next(make_bytes_tag(1))) continue;
    words += (words.empty() ? "" : ",") + (is_map ? entry : wrapper).text();
    limits::kMetadataBytes.check(words.size());
  }
  return words;
}

std::optional<Attribute> read_value(ProtoReader value) {
  if (!value.next()) return std::nullopt;
  switch (value.tag()) {
    case make_varint_tag(4): return value.integer() != 0;
    case make_varint_tag(5): return std::int64_t{static_cast<std::int32_t>(value.integer())};
    case make_varint_tag(6):
    case make_varint_tag(7):
    case make_varint_tag(8): return value.integer();
    case make_bytes_tag(11): return value.text();
    case make_bytes_tag(14): {
      Shape numbers;
      for (ProtoReader list = value.message(); list.next();) {
        if (list.tag() == make_bytes_tag(1) || list.tag() == make_varint_tag(1))
          list.append_integers(numbers, limits::kRank);
      }
      return numbers;
    }
    case make_bytes_tag(20): return read_words(value.message(), false);
    case make_bytes_tag(26): return read_words(value.message(), true);
    default: return std::nullopt;
  }
}

/// Keeps the few attributes that npuio uses. Others can hold weights and machine code.
void read_attribute(ProtoReader entry, Attributes& attributes) {
  constexpr auto kKnownKeys = std::to_array<std::string_view>({"fix_point", "round_mode", "if_signed", "bit_width",
                                                               "stride", "reg_id", "ddr_addr", "device", "dpu_name",
                                                               "dpu_fingerprint", "libs_info", "origin", "return_ops"});
  std::string key;
  std::optional<ProtoReader> value;
  while (entry.next()) {
    if (entry.tag() == make_bytes_tag(1)) key = entry.text();
    if (entry.tag() == make_bytes_tag(2)) value = entry.message();
  }
  if (!value || std::ranges::count(kKnownKeys, key) == 0 || attributes.size() > kKnownKeys.size()) return;
  if (auto parsed = read_value(*value)) attributes.emplace_back(std::move(key), std::move(*parsed));
}

Op& find_op(const OpsByName& ops, const std::string& name) {
  const auto found = ops.find(name);
  if (found == ops.end()) throw_corrupt_file(fmt::format("it refers to the missing op '{}'", name));
  return *found->second;
}

/// Reads an op's name and type, and appends the names of the ops that it reads.
Op read_op(ProtoReader fields, std::vector<std::string>& input_names) {
  Op op{.fields = fields};
  while (fields.next()) {
    if (fields.tag() == make_bytes_tag(1)) op.name = fields.text();
    if (fields.tag() == make_bytes_tag(2)) op.type = fields.text();
    if (fields.tag() != make_bytes_tag(4)) continue;
    for (ProtoReader argument = fields.message(); argument.next(make_bytes_tag(2));) {
      input_names.push_back(argument.text());
      limits::kOperators.check(input_names.size() / 4);
    }
  }
  if (op.name.empty() || op.type.empty()) throw_corrupt_file("an op has no name or no type");
  return op;
}

void read_unit(ProtoReader subgraph, const OpsByName& ops, std::vector<Unit>& units,
               std::uint64_t depth) {  // NOLINT(misc-no-recursion)
  limits::kNesting.check(depth);
  Unit& unit = units.back();
  while (subgraph.next()) {
    if (subgraph.tag() == make_bytes_tag(1) && depth == 1) unit.name = subgraph.text();
    if (subgraph.tag() == make_bytes_tag(5) && depth == 1) read_attribute(subgraph.message(), unit.attributes);
    if (subgraph.tag() == make_bytes_tag(10)) read_unit(subgraph.message(), ops, units, depth + 1);
    if (subgraph.tag() != make_bytes_tag(3)) continue;
    Op& op = find_op(ops, subgraph.text());
    if (op.unit < 0) unit.ops.push_back(&op);
    if (op.unit < 0) op.unit = static_cast<int>(units.size() - 1);
  }
}

}  // namespace

Graph read_graph(const Source& source) {
  Graph graph;
  std::optional<ProtoReader> root;
  std::vector<std::string> input_names;
  std::vector<std::size_t> input_ends;
  for (ProtoReader field(source); field.next();) {
    if (field.tag() == make_bytes_tag(1)) graph.name = field.text();
    if (field.tag() == make_bytes_tag(10)) root = field.message();
    if (field.tag() == make_bytes_tag(11)) read_attribute(field.message(), graph.attributes);
    if (field.tag() != make_bytes_tag(5)) continue;
    limits::kOperators.check(graph.ops.size() + 1);
    graph.ops.push_back(read_op(field.message(), input_names));
    input_ends.push_back(input_names.size());
  }
  if (!root) throw_corrupt_file("the xmodel has no root subgraph");

  OpsByName ops(graph.ops.size());
  for (Op& op : graph.ops) ops.emplace(op.name, &op);
  for (std::size_t index = 0, edge = 0; index < graph.ops.size(); ++index) {
    for (; edge < input_ends[index]; ++edge) {
      Op& producer = find_op(ops, input_names[edge]);
      graph.ops[index].inputs.push_back(&producer);
      producer.readers.push_back(&graph.ops[index]);
    }
  }
  while (root->next(make_bytes_tag(10))) {
    limits::kTensors.check(graph.units.size() + 1);
    graph.units.emplace_back();
    read_unit(root->message(), ops, graph.units, 1);
  }
  return graph;
}

Tensor read_tensor(const Op& op) {
  ProtoReader fields = op.fields;
  if (!fields.next(make_bytes_tag(5))) throw_corrupt_file(fmt::format("the op '{}' has no tensor", op.name));
  Tensor tensor;
  for (ProtoReader field = fields.message(); field.next();) {
    switch (field.tag()) {
      case make_bytes_tag(1): tensor.name = field.text(); break;
      case make_varint_tag(2):
      case make_bytes_tag(2): field.append_integers(tensor.shape, limits::kRank); break;
      case make_varint_tag(5): tensor.type_code = field.integer(); break;
      case make_varint_tag(6): tensor.bits = field.integer(); break;
      case make_bytes_tag(10): read_attribute(field.message(), tensor.attributes); break;
      default: break;
    }
  }
  return tensor;
}

Attributes read_attributes(const Op& op) {
  Attributes attributes;
  for (ProtoReader fields = op.fields; fields.next(make_bytes_tag(3));) read_attribute(fields.message(), attributes);
  return attributes;
}

}  // namespace npuio::xmodel
