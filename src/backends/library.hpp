// Finding and loading a runtime's shared library. Names come from npuio or from the user, never from a model.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace npuio::backends {

struct LibrarySpec {
  std::string_view file;
  const char* variable;  ///< the environment variable that may hold its path
  const char* symbol;    ///< a symbol that identifies the library
  std::string_view remedy;
  std::string_view package;  ///< its directory inside a Python package, if one holds it
  std::string_view soname_version;
  const char* foreign_symbol = nullptr;  ///< a symbol that identifies another library of the same name
  bool is_plugin = false;                ///< it is installed with npuio
  bool has_twin = true;                  ///< a twin can replace it
  /// Its Python package loads it with RTLD_GLOBAL, and another release would then call into that one.
  bool needs_deep_binding = false;
};

using SymbolTable = std::map<std::string_view, void*>;
/// The functions of the archive that CMake's NPUIO_RKNN_ARCHIVE names; empty without one. CMake generates the
/// definition.
const SymbolTable& get_linked_rknn_symbols();

/// Libraries stay loaded for the life of the process: several start threads or register exit handlers.
class Library {
 public:
  /// If it cannot be loaded, the error lists the search paths and says how to specify another.
  Library(const LibrarySpec& spec, const std::optional<std::filesystem::path>& explicit_path);
  /// A library that the user named, such as one of custom operators.
  explicit Library(const std::filesystem::path& path);

  [[nodiscard]] const std::string& path() const { return path_; }

  /// Sets `function`, to null if the library lacks it.
  template <class Function>
  void find(const char* name, Function*& function) const {
    function = reinterpret_cast<Function*>(find_symbol(name));
  }

  template <class Function>
  void require(const char* name, Function*& function) const {
    find(name, function);
    if (function == nullptr) throw_missing_symbol(name);
  }

 private:
  [[nodiscard]] void* find_symbol(const char* name) const;
  [[noreturn]] void throw_missing_symbol(const char* name) const;

  void* handle_ = nullptr;  ///< null for a runtime that is linked statically
  std::string path_;
};

}  // namespace npuio::backends
