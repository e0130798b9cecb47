#include "meaning/load.hpp"

#include <new>

#include "tensor/fail.hpp"

namespace npuio {
namespace {

namespace fs = std::filesystem;

std::optional<fs::path> find_spec(const fs::path& model) {
  const fs::path full = spec_path(model);
  const fs::path by_stem = full.parent_path() / (fs::path(full.stem().stem()).stem().string() + ".npuio.yaml");
  for (const fs::path& candidate : {full, by_stem}) {
    std::error_code unreadable;
    if (fs::exists(candidate, unreadable)) return candidate;
  }
  return std::nullopt;
}

template <class Location>
LoadedModel open_and_complete(const Location& location, const std::string& name, const std::optional<fs::path>& spec,
                              const Spec& overrides) {
  LoadedModel loaded = with_error_context(name, [&] {
    try {
      return read_model(location);
    } catch (const std::bad_alloc&) {
      fail("there is not enough memory to read it; if it is a real model, allow more");
    }
  });
  loaded.model.name = name;
  if (spec) {
    const Spec parsed = read_spec(*spec);
    with_error_context(spec->string(), [&] { apply_spec(parsed, loaded.model); });
  }
  with_error_context(name, [&] {
    apply_spec(overrides, loaded.model);
    complete_meaning(loaded.model);
  });
  return loaded;
}

}  // namespace

fs::path spec_path(const fs::path& model) {
  std::error_code unreadable;
  const bool is_named = model.has_filename() && model.filename() != "." && model.filename() != "..";
  return (is_named ? model : fs::canonical(model, unreadable)).string() + ".npuio.yaml";
}

LoadedModel open_model(const fs::path& path, const LoadOptions& options) {
  return open_and_complete(path, path.string(), options.spec ? options.spec : find_spec(path), options.overrides);
}

LoadedModel open_model(const Source& bytes, const LoadOptions& options) {
  return open_and_complete(bytes, "model in memory", options.spec, options.overrides);
}

Model load(const fs::path& path, const LoadOptions& options) { return open_model(path, options).model; }
Model load(std::span<const std::byte> bytes, const LoadOptions& options) {
  return open_model(Source::borrow(bytes), options).model;
}

}  // namespace npuio
