#pragma once

#include "formats/formats.hpp"

namespace npuio {

/// load(), keeping the bytes that a runtime needs.
LoadedModel open_model(const std::filesystem::path& path, const LoadOptions& options);
LoadedModel open_model(const Source& bytes, const LoadOptions& options);

/// Infers all that follows from what is declared so far. It may be called again after more has been declared.
void complete_meaning(Model& model);

void apply_spec(const Spec& spec, Model& model);

/// Gives a compiled model what its source declares and it does not: labels, the head, colour order and resize rule.
void inherit_metadata(const Model& source, Model& compiled);

}  // namespace npuio
