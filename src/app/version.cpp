#include "npuio/npuio.hpp"

std::string_view npuio::version() { return NPUIO_VERSION; }
