#include "heads/head_decoder.hpp"

#include <algorithm>

#include "tensor/fail.hpp"

namespace npuio::heads {

std::size_t DecoderSetup::find_output(std::initializer_list<Field> fields) const {
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const auto& meaning = outputs[index].meaning;
    if (meaning && std::ranges::any_of(fields, [&](Field field) { return meaning->has(field); })) return index;
  }
  fail("no output has the column {}; specify each output's columns in a spec file", to_string(*fields.begin()));
}

}  // namespace npuio::heads
