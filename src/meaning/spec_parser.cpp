#include "meaning/spec_parser.hpp"

#include <algorithm>
#include <cmath>

#include "formats/common/file_tree.hpp"
#include "formats/common/labels.hpp"
#include "npuio/decode.hpp"
#include "tensor/enum_names.hpp"
#include "tensor/limits.hpp"
#include "tensor/numeric.hpp"
#include "tensor/text.hpp"

namespace npuio {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kVersion = 1;

std::string read_small_file(const fs::path& path) {
  const Source source = Source::open(path);
  limits::kSidecarFileBytes.check(source.size());
  return source.read(0, source.size());
}

std::string format_excerpt(const Document& value) {
  constexpr std::size_t kMaximumLength = 60;
  return value.dump(-1, ' ', true, Document::error_handler_t::replace).substr(0, kMaximumLength);
}

/// One map of the document. Each key is read through it, so that those left over are known to be mistakes.
class Section {
 public:
  explicit Section(const Document& map) : map_(map) {
    if (!map.is_object() && !map.is_null())
      fail("expected keys and values, such as 'head: yolov8', but found {}", format_excerpt(map));
  }

  void read(std::string_view key, const std::function<void(const Document&)>& parse) {
    known_keys_.push_back(key);
    const Document& value = get_member(map_, key);
    if (!value.is_null()) with_error_context(key, [&] { parse(value); });
  }

  void reject_unknown_keys() const {
    for (const auto& item : map_.items()) {
      if (std::ranges::count(known_keys_, item.key()) > 0) continue;
      fail("unknown key '{}'{}; the keys here are {}", item.key(), format_suggestion(item.key(), known_keys_),
           format_quoted_list(std::vector<std::string>(known_keys_.begin(), known_keys_.end())));
    }
  }

 private:
  const Document& map_;
  std::vector<std::string_view> known_keys_;
};

/// Quoting a number does not change it.
Document unquote(const Document& value) {
  return value.is_string() ? parse_scalar(std::string(trim(as_string(value)))) : value;
}

float parse_number(const Document& value) {
  const auto number = as_number(unquote(value));
  if (!number) fail("{} is not a number; write one such as 0.5", format_excerpt(value));
  return static_cast<float>(*number);
}

std::int64_t parse_integer(const Document& value) {
  const auto integer = as_integer(unquote(value));
  if (!integer) fail("{} is not an integer", format_excerpt(value));
  return *integer;
}

int parse_int(const Document& value) { return numeric_cast<int>(parse_integer(value)); }

std::string parse_text(const Document& value) {
  if (value.is_structured()) fail("expected one word or name, but found {}", format_excerpt(value));
  return std::string(trim(as_string(value)));
}

template <class T>
std::vector<T> parse_list(const Document& value, T (*parse_item)(const Document&)) {
  std::vector<T> items;
  for (const Document* item : as_items(value)) items.push_back(parse_item(*item));
  return items;
}

/// "score", "scores" for all remaining columns, or "ignore*4".
Column parse_column(const Document& value) {
  const std::string entry = parse_text(value);
  const auto star = entry.find('*');
  Column column{parse_field(trim(std::string_view(entry).substr(0, star)))};
  if (column.field == Field::scores) column.count = 0;
  if (star != std::string::npos) column.count = parse_integer(entry.substr(star + 1));
  if (column.count < 0) fail("'{}' has a negative count", entry);
  limits::kLabels.check(column.count);
  return column;
}

/// Width and height may be paired, as in [[10, 13], [16, 30]], or not.
std::vector<float> parse_level_anchors(const Document& value) {
  std::vector<float> sizes;
  for (const Document* part : as_items(value))
    std::ranges::copy(parse_list(*part, parse_number), std::back_inserter(sizes));
  if (sizes.empty() || sizes.size() % 2 != 0)
    fail("give one list per feature map, finest first, each with alternating widths and heights");
  return sizes;
}

// One overload for each type of ParameterMember that users can set.
void parse_value(const Document& value, std::string& task) {
  task = to_string(parse_enum<Task>(parse_text(value), "task"));
}
void parse_value(const Document& value, Head& result) { result = parse_head(parse_text(value)); }
void parse_value(const Document& value, ScoreKind& result) { result = parse_score_kind(parse_text(value)); }
void parse_value(const Document& value, BoxUnits& result) { result = parse_box_units(parse_text(value)); }
void parse_value(const Document& value, ChannelOrder& result) { result = parse_channel_order(parse_text(value)); }
void parse_value(const Document& value, Fit& result) { result = parse_fit(parse_text(value)); }
void parse_value(const Document& value, std::int64_t& result) { result = parse_integer(value); }
void parse_value(const Document& value, std::vector<int>& result) { result = parse_list(value, parse_int); }
void parse_value(const Document& value, Anchors& result) { result = parse_list(value, parse_level_anchors); }

void parse_value(const Document& value, float& fraction) {
  fraction = parse_number(value);
  if (!(fraction >= 0 && fraction <= 1)) fail("{} is not between 0 and 1", fraction);
}

void parse_value(const Document& value, bool& result) {
  const auto boolean = as_boolean(unquote(value));
  if (!boolean) fail("{} is neither true nor false", format_excerpt(value));
  result = *boolean;
}

void parse_value(const Document& value, Size& result) {
  const std::vector<int> sides = parse_list(value, parse_int);
  if (sides.empty() || sides.size() > 2 || std::ranges::min(sides) < 1)
    fail("write [height, width], or one number for both");
  result = {sides.front(), sides.back()};
}

/// Reads the parameters that are members of `owner`.
template <class Owner>
void read_parameters(Section& section, const LabelFileReader& read_label_file, Owner& owner) {
  for_each_parameter_of<Owner>([&]<class Member>(const ParameterSpec& parameter, Member member) {
    if (parameter.scope == ParameterScope::read_only) return;
    section.read(parameter.key, [&](const Document& value) {
      if constexpr (std::is_same_v<Member, NormalizationMember>) {
        owner.*member = parse_list(value, parse_number);
      } else if constexpr (std::is_same_v<Member, HeadMember<Labels>>) {
        owner.*member = stated(value.is_structured() ? parse_label_document(value) : read_label_file(as_string(value)));
      } else if constexpr (!std::is_same_v<Member, HeadMember<LabelIds>>) {
        owner.*member = stated<decltype((owner.*member)->value)>({});
        parse_value(value, (owner.*member)->value);
      }
    });
  });
}

void read_image_keys(Section& section, InputSpec& input) {
  read_parameters(section, {}, input);
  read_parameters(section, {}, input.image);
}

void read_tensor_keys(Section& section, InputSpec& input) {
  section.read("axes", [&](const Document& value) { input.axes = parse_text(value); });
  read_image_keys(section, input);
}

void read_tensor_keys(Section& section, OutputSpec& output) {
  section.read("columns", [&](const Document& value) { output.columns = parse_list(value, parse_column); });
  section.read("axis", [&](const Document& value) { output.axis = parse_int(value); });
}

template <class TensorSpec>
void read_tensors(const Document& map, std::vector<TensorSpec>& tensors) {
  if (!map.is_object()) fail("give each tensor's name or index as a key, with its settings below it");
  for (const auto& item : map.items()) {
    TensorSpec& tensor = tensors.emplace_back(TensorSpec{.tensor = item.key()});
    with_error_context(item.key(), [&] {
      Section section(item.value());
      section.read("name", [&](const Document& value) { tensor.name = parse_text(value); });
      read_tensor_keys(section, tensor);
      section.reject_unknown_keys();
    });
  }
}

void check_version(const Document& value) {
  const std::int64_t version = parse_integer(value);
  if (version != kVersion) fail("this npuio reads version {}, not {}; update npuio", kVersion, version);
}

}  // namespace

Spec parse_spec(const Document& document, const LabelFileReader& read_label_file) {
  Spec spec;
  Section section(document);
  section.read("version", check_version);
  read_image_keys(section, spec.inputs.emplace_back());
  section.read("inputs", [&](const Document& value) { read_tensors(value, spec.inputs); });
  section.read("outputs", [&](const Document& value) { read_tensors(value, spec.outputs); });
  read_parameters(section, read_label_file, spec.head);
  section.reject_unknown_keys();
  return spec;
}

std::vector<std::string_view> list_spec_keys() {
  std::vector<std::string_view> keys = {"version", "inputs", "outputs"};
  for (const ParameterSpec& parameter : get_parameters()) {
    if (parameter.scope != ParameterScope::read_only) keys.push_back(parameter.key);
  }
  return keys;
}

Spec read_spec(const fs::path& path) {
  // A spec file may come with a model, so it is trusted no more than any other sidecar file.
  const auto read_label_file = [directory = path.parent_path()](const std::string& name) {
    const auto file = FileTree::open_directory(directory)->resolve("", name);
    if (!file) fail("'{}' is not a file in the spec's directory; put it there, or list the labels in [brackets]", name);
    return read_labels(directory / *file);
  };
  return with_error_context(path.string(),
                            [&] { return parse_spec(parse_yaml(read_small_file(path)), read_label_file); });
}

std::vector<std::string> read_labels(const fs::path& path) {
  return with_error_context(path.string(), [&] { return parse_labels(read_small_file(path)); });
}

}  // namespace npuio
