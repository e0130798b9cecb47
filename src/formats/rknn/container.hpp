// The two toolkits share an outer container: a header, a data section and a JSON text.
#pragma once

#include "formats/common/document.hpp"
#include "formats/common/reader.hpp"

namespace npuio::rknn {

struct Container {
  std::uint64_t version = 0;
  bool is_mini = false;  ///< the form for the RV1103 and RV1106 runtime
  Source data;
  Source json;
};

Container read_container(const Source& file);

Model read_toolkit1(const Container& container);
Model read_toolkit2(const Container& container);

}  // namespace npuio::rknn
