#include "backends/library.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <glob.h>
#include <link.h>
#include <sys/auxv.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <vector>

#include "npuio/session.hpp"
#include "tensor/fail.hpp"

namespace npuio {
namespace {

namespace fs = std::filesystem;

struct PackageDirectories {
  std::mutex mutex;
  std::vector<fs::path> list;
};

PackageDirectories& get_package_directories() {
  static PackageDirectories directories;
  return directories;
}

/// The directory of the executable or shared library that holds npuio.
fs::path get_module_directory() {
  // dladdr() names the executable by argv[0], which need not be a path. Its program headers identify it instead.
  Dl_info module{};
  Dl_info executable{};
  dladdr(reinterpret_cast<void*>(&get_module_directory), &module);
  dladdr(reinterpret_cast<void*>(getauxval(AT_PHDR)), &executable);  // NOLINT(performance-no-int-to-ptr)
  const bool is_executable = module.dli_fname == nullptr || module.dli_fbase == executable.dli_fbase;
  std::error_code ignored;
  return fs::canonical(is_executable ? "/proc/self/exe" : module.dli_fname, ignored).parent_path();
}

void append_glob_matches(const fs::path& directory, const std::string& pattern, std::vector<std::string>& paths) {
  std::string escaped_directory;
  for (const char character : directory.string()) {
    if (std::string_view("*?[\\").find(character) != std::string_view::npos) escaped_directory += '\\';
    escaped_directory += character;
  }
  glob_t matches{};
  // NOLINTNEXTLINE(concurrency-mt-unsafe): only the expansion of ~ is unsafe, and that is not requested.
  if (glob((escaped_directory + "/" + pattern).c_str(), 0, nullptr, &matches) == 0)
    paths.insert(paths.end(), matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
  globfree(&matches);
}

/// The paths that match `pattern` under the Python package directories of this environment.
std::vector<std::string> find_in_python_packages(const std::string& pattern) {
  std::vector<std::string> paths;
  PackageDirectories& directories = get_package_directories();
  const std::scoped_lock lock(directories.mutex);
  for (const auto& directory : directories.list) append_glob_matches(directory, pattern, paths);
  // The CLI is either in a directory beside the packages, or in the environment's bin/.
  const fs::path parent = get_module_directory().parent_path();
  append_glob_matches(parent, pattern, paths);
  append_glob_matches(parent, "lib*/python3*/*-packages/" + pattern, paths);
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    if (const char* prefix = secure_getenv(variable))
      append_glob_matches(prefix, "lib*/python3*/site-packages/" + pattern, paths);
  }
  return paths;
}

std::vector<std::string> get_search_paths(const backends::LibrarySpec& spec) {
  std::vector<std::string> paths;
  const std::string file(spec.file);
  if (!spec.package.empty()) paths = find_in_python_packages(fmt::format("{}/{}*", spec.package, file));
  if (spec.is_plugin) {
    const fs::path module_directory = get_module_directory();
    for (const std::string_view relative :
         {"", "npuio/", "../lib*/npuio/", "../lib/*/npuio/", "../lib*/python3*/*-packages/npuio/"})
      append_glob_matches(module_directory, std::string(relative) + file, paths);
  }
  if (!spec.soname_version.empty()) paths.push_back(file + std::string(spec.soname_version));
  paths.push_back(file);
  return paths;
}

std::string describe_search_paths(const backends::LibrarySpec& spec) {
  std::string system_paths = "in LD_LIBRARY_PATH and the system's library directories";
  if (spec.is_plugin) return "beside npuio, then " + system_paths;
  if (!spec.package.empty()) return "in this environment's Python packages, then " + system_paths;
  return system_paths;
}

/// Explains why an installed Python package does not provide the library. Empty if the package is not installed.
std::string diagnose_python_package(const backends::LibrarySpec& spec) {
  if (spec.package.empty()) return "";
  const std::vector<std::string> directories = find_in_python_packages(std::string(spec.package));
  if (directories.empty()) return "";
  const std::string_view advice = spec.file == "libonnxruntime.so"
                                      ? "wheels before 1.19 have none, so run `pip install 'onnxruntime>=1.19'`"
                                      : "upgrade the package";
  return fmt::format("{} holds no such file; {}", directories.front(), advice);
}

/// The file that dlopen() resolved `name` to.
std::string get_loaded_path([[maybe_unused]] void* handle, const std::string& name) {
#ifndef __UCLIBC__  // it has no dlinfo()
  link_map* map = nullptr;
  if (dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0) return map->l_name;
#endif
  return name;
}

int get_open_flags([[maybe_unused]] const backends::LibrarySpec& spec) {
#ifdef RTLD_DEEPBIND
  // Deep binding defeats a preloaded allocator, so it is used only where another release is visible.
  if (spec.needs_deep_binding && dlsym(RTLD_DEFAULT, spec.symbol) != nullptr)
    return RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND;
#endif
  return RTLD_NOW | RTLD_LOCAL;
}

std::string explain_loader_error(std::string_view error) {
  if (error.find("libstdc++.so.6: version") == std::string_view::npos) return std::string(error);
  return fmt::format("{}; add the directory of a newer libstdc++ to LD_LIBRARY_PATH", error);
}

}  // namespace

void add_package_directory(const fs::path& directory) {
  PackageDirectories& directories = get_package_directories();
  const std::scoped_lock lock(directories.mutex);
  if (std::ranges::count(directories.list, directory) == 0) directories.list.push_back(directory);
}

namespace backends {

Library::Library(const LibrarySpec& spec, const std::optional<fs::path>& explicit_path) {
  std::string user_path;
  if (const char* value = secure_getenv(spec.variable)) user_path = value;
  if (explicit_path) user_path = fs::absolute(*explicit_path).string();

  if (user_path.empty() && spec.file == "librknnmrt.so" && !get_linked_rknn_symbols().empty()) {
    path_ = "librknnmrt.a (linked statically)";
    return;
  }

  std::string reason;
  for (const std::string& candidate : user_path.empty() ? get_search_paths(spec) : std::vector{user_path}) {
    handle_ = dlopen(candidate.c_str(), get_open_flags(spec));
    if (handle_ == nullptr) {
      const std::string_view error = dlerror();  // NOLINT(concurrency-mt-unsafe): its state is per thread
      if (!user_path.empty() || !error.starts_with(candidate + ": cannot open")) reason = explain_loader_error(error);
    } else if (find_symbol(spec.symbol) == nullptr ||
               (spec.foreign_symbol != nullptr && find_symbol(spec.foreign_symbol) != nullptr)) {
      reason = fmt::format("{} is another library or version", candidate);
    } else {
      path_ = get_loaded_path(handle_, candidate);
      return;
    }
  }

  if (reason.empty()) reason = diagnose_python_package(spec);
  fail(
      "the runtime {} was not found{}. It was searched for {}. To get it, {}; to specify its path, set {} or library= "
      "(--library).{}",
      spec.file, reason.empty() ? "" : " (" + reason + ")",
      user_path.empty() ? describe_search_paths(spec) : "at " + user_path, spec.remedy, spec.variable,
      spec.has_twin ? " With no board, run the source model instead with twin= (--twin SOURCE)." : "");
}

Library::Library(const fs::path& path)
    : handle_(dlopen(fs::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL)), path_(path) {
  if (handle_ == nullptr)
    fail("cannot load {}: {}; check the path", path_, dlerror());  // NOLINT(concurrency-mt-unsafe)
}

void* Library::find_symbol(const char* name) const {
  if (handle_ != nullptr) return dlsym(handle_, name);
  const SymbolTable& symbols = get_linked_rknn_symbols();
  const auto entry = symbols.find(name);
  return entry == symbols.end() ? nullptr : entry->second;
}

void Library::throw_missing_symbol(const char* name) const {
  fail("{} has no function {}; it may be too old, or another library", path_, name);
}

}  // namespace backends
}  // namespace npuio
