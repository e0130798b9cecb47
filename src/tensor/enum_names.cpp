#include "tensor/enum_names.hpp"

#include "npuio/model.hpp"

namespace npuio {

using std::string_view;

std::size_t find_enum_index(string_view name, std::span<const string_view> names, string_view description) {
  std::string normalized = to_lowercase(name);
  std::ranges::replace(normalized, '-', '_');
  const auto found = std::ranges::find(names, normalized);
  if (found == names.end()) {
    fail("unknown {} '{}'{}; use one of {}", description, name, format_suggestion(name, names),
         format_quoted_list(std::vector<std::string>(names.begin(), names.end())));
  }
  return found - names.begin();
}

string_view to_string(DType dtype) { return magic_enum::enum_name(dtype); }
string_view to_string(Origin origin) { return magic_enum::enum_name(origin); }
string_view to_string(ChannelOrder order) { return magic_enum::enum_name(order); }
string_view to_string(Fit fit) { return magic_enum::enum_name(fit); }
string_view to_string(BoxUnits units) { return magic_enum::enum_name(units); }
string_view to_string(Rounding rounding) { return magic_enum::enum_name(rounding); }
string_view to_string(AppliedBy applied_by) { return magic_enum::enum_name(applied_by); }
string_view to_string(TensorKind kind) { return magic_enum::enum_name(kind); }
string_view to_string(Device device) { return magic_enum::enum_name(device); }

std::optional<DType> find_dtype(string_view name) { return magic_enum::enum_cast<DType>(name); }

DType parse_dtype(string_view name) { return parse_enum<DType>(name, "element type"); }
ChannelOrder parse_channel_order(string_view name) { return parse_enum<ChannelOrder>(name, "channel order"); }
Fit parse_fit(string_view name) { return parse_enum<Fit>(name, "fit"); }
BoxUnits parse_box_units(string_view name) { return parse_enum<BoxUnits>(name, "box unit"); }
Rounding parse_rounding(string_view name) { return parse_enum<Rounding>(name, "rounding mode"); }

}  // namespace npuio
