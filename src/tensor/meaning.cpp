#include "npuio/meaning.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tensor/enum_names.hpp"

template <>
constexpr magic_enum::customize::customize_t magic_enum::customize::enum_name(npuio::Field value) noexcept {
  if (value == npuio::Field::class_id) return "class";
  return default_tag;
}

namespace npuio {
namespace {

using std::string_view;

/// Translates the other names that columns are known by.
string_view get_canonical_field_name(string_view name) {
  static const std::map<std::string, string_view, std::less<>> synonyms = {
      {"xmin", "x1"},  {"ymin", "y1"},     {"xmax", "x2"},          {"ymax", "y2"},           {"width", "w"},
      {"height", "h"}, {"label", "class"}, {"confidence", "score"}, {"background", "ignore"}, {"_", "ignore"}};
  const auto found = synonyms.find(to_lowercase(name));
  return found == synonyms.end() ? name : found->second;
}

}  // namespace

bool OutputMeaning::has(Field field) const { return std::ranges::count(columns, field, &Column::field) > 0; }

string_view OutputMeaning::role() const {
  const bool has_box = has(Field::x1) || has(Field::cx) || has(Field::left);
  const bool has_score = has(Field::score) || has(Field::scores);
  if (has(Field::records) || (has_box && has_score)) return "detections";
  if (has_box) return "boxes";
  if (has_score) return "scores";
  if (has(Field::class_id)) return "classes";
  return columns.size() != 1 || has(Field::ignore) ? "unused" : to_string(columns[0].field);
}

string_view to_string(Head head) { return magic_enum::enum_name(head); }
string_view to_string(ScoreKind kind) { return magic_enum::enum_name(kind); }
string_view to_string(Field field) { return magic_enum::enum_name(field); }

std::string to_string(const std::vector<Column>& columns) {
  std::vector<std::string> parts;
  for (const auto& [field, count] : columns) {
    if (field == Field::scores && count > 0) {
      parts.push_back(fmt::format("{} class score{}", count, count == 1 ? "" : "s"));
    } else {
      parts.push_back(count > 1 ? fmt::format("{} x{}", to_string(field), count) : std::string(to_string(field)));
    }
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string to_string(const Question& question) {
  std::vector<std::string> readings = question.readings;
  for (std::size_t index = 0; index < std::min(readings.size(), question.specs.size()); ++index) {
    if (!question.specs[index].empty())
      readings[index] += fmt::format(" {{{}}}", fmt::join(question.specs[index], ", "));
  }
  return fmt::format("{}{}{}; {}", question.about, readings.empty() ? "" : ": ", fmt::join(readings, ", or "),
                     question.remedy);
}

ScoreKind parse_score_kind(string_view name) { return parse_enum<ScoreKind>(name, "kind of scores"); }

Field parse_field(string_view name) { return parse_enum<Field>(get_canonical_field_name(name), "column"); }

}  // namespace npuio
