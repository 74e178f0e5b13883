#include "cli/plugin_loader.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "cli/guarded_plugin.h"
#include "cli/library_file.h"
#include "common/base/log.h"
#include "common/plugin/library.h"

namespace tamp::cli {
namespace {

constexpr size_t kMaxTypeLength = 64;

Result<std::vector<std::string>> LibrariesIn(const std::string& folder) {
  std::vector<std::string> paths;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.ends_with(".so") && !name.starts_with('.')) paths.push_back(entry->path());
  }
  if (error) return Invalid("cannot read the folder {}: {}", folder, error.message());
  std::ranges::sort(paths);
  return paths;
}

Status NoEntryPoint() { return Invalid("it has no entry point: a plugin library needs TAMP_REGISTER_PLUGINS"); }

Status CheckInterfaceVersion(const std::string& path) {
  TAMP_ASSIGN(const std::optional<uint32_t> version, ReadExportedNumber(path, "tamp_plugin_interface_version"));
  if (!version) return NoEntryPoint();
  if (*version == kPluginInterfaceVersion) return {};
  return Invalid("it was built for plugin interface version {}, and Tamp {} has version {}: rebuild it for this Tamp",
                 *version, TAMP_VERSION, kPluginInterfaceVersion);
}

Result<void*> OpenLibrary(const std::string& path) {
  // No exception can be caught across dlopen, so this is the only chance to say whose it was.
  static std::string opening;
  opening = path;
  const std::terminate_handler usual = std::set_terminate([] {
    const Status cause = Catching("a static initializer", [] {
      if (std::current_exception()) throw;
      return Internal("a static initializer called std::terminate");
    });
    LogError("{}: {}", opening, cause.message());
    std::_Exit(1);
  });
  // A symbol that is missing fails the start, and not a subtask some day.
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  std::set_terminate(usual);
  if (library == nullptr) return Invalid("it cannot be loaded: {}", dlerror());
  return library;
}

Result<PluginList> RunEntryPoint(void* library) {
  const auto entry = reinterpret_cast<decltype(&tamp_register_plugins)>(dlsym(library, "tamp_register_plugins"));
  if (entry == nullptr) return NoEntryPoint();
  PluginList registered;
  entry(registered);
  if (registered.empty()) return Invalid("it registers no task type");
  for (auto& plugin : registered) {
    if (!plugin) return Invalid("it registers a null plugin");
    plugin = GuardPlugin(std::move(plugin));
  }
  return registered;
}

// A type goes into paths, metric labels and task names, which are split at underscores. The capital keeps it apart
// from the fixed words of the REST routes.
Status CheckTypeName(std::string_view type, const PluginSet& plugins) {
  const auto is_capital = [](char c) { return c >= 'A' && c <= 'Z'; };
  const auto is_allowed = [&](char c) { return is_capital(c) || (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9'); };
  if (type.empty() || type.size() > kMaxTypeLength || !is_capital(type[0]) || !std::ranges::all_of(type, is_allowed)) {
    return Invalid("the task type {} is not allowed: use up to {} letters and digits, beginning with a capital",
                   Quoted(type), kMaxTypeLength);
  }
  for (const auto& other : plugins.all) {
    if (EqualsIgnoreCase(other->type(), type)) return Invalid("the task type {} is taken", Quoted(type));
  }
  return {};
}

Status LoadLibrary(const std::string& path, PluginSet& plugins) {
  TAMP_TRY(CheckInterfaceVersion(path));
  TAMP_ASSIGN(void* library, OpenLibrary(path));
  TAMP_ASSIGN(const PluginList registered, Catching("its registration", [&] { return RunEntryPoint(library); }));
  std::vector<std::string> types;
  for (const auto& plugin : registered) {
    TAMP_TRY(CheckTypeName(plugin->type(), plugins));
    plugins.all.push_back(plugin);
    types.emplace_back(plugin->type());
  }
  LogInfo("loaded {} from {}", Join(types, ", "), path);
  return {};
}

}  // namespace

Status LoadPlugins(const std::string& folder, PluginSet& plugins) {
  TAMP_ASSIGN(const std::vector<std::string> paths, LibrariesIn(folder));
  if (paths.empty()) LogWarning("the plugin folder {} holds no *.so file", folder);
  for (const std::string& path : paths) TAMP_TRY(LoadLibrary(path, plugins).In(path));
  return {};
}

}  // namespace tamp::cli
