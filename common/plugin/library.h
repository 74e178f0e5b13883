#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "common/plugin/plugin.h"

// Standard containers cross between the server and a library, so both have to lay them out alike.
#if !defined(__GLIBCXX__) || !_GLIBCXX_USE_CXX11_ABI || defined(_GLIBCXX_DEBUG)
#error "Tamp's plugins need libstdc++ with its default ABI, and without _GLIBCXX_DEBUG"
#endif

// What makes a shared library one that `--plugin-dir` loads.
namespace tamp {

// It rises when a library that was built with the earlier headers, or the earlier Arrow, may no longer work.
inline constexpr uint32_t kPluginInterfaceVersion = 1;

using PluginList = std::vector<std::shared_ptr<const TaskPlugin>>;

}  // namespace tamp

extern "C" {
// The server reads this from the file before it loads it. Its name and type are the same in every version.
[[gnu::visibility("default")]] extern const uint32_t tamp_plugin_interface_version;
[[gnu::visibility("default")]] void tamp_register_plugins(tamp::PluginList& plugins);
}

// Once in a library, outside any namespace: TAMP_REGISTER_PLUGINS(std::make_shared<A>(), std::make_shared<B>())
#define TAMP_REGISTER_PLUGINS(...)                                                \
  const uint32_t tamp_plugin_interface_version = ::tamp::kPluginInterfaceVersion; \
  void tamp_register_plugins(::tamp::PluginList& plugins) { plugins = ::tamp::PluginList{__VA_ARGS__}; }
