#pragma once

#include <stdexcept>

namespace npuio {

/// What npuio throws for bad input. The message names the file or tensor, the cause and the remedy.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace npuio
