#pragma once

#include <string>
#include <vector>

namespace npuio::backends {

/// Runs an executable that inherits `descriptor` as its standard input. Throws with the end of its output if it fails.
void run_probe(std::vector<std::string> arguments, int descriptor);

}  // namespace npuio::backends
