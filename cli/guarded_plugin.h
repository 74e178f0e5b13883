#pragma once

#include <exception>
#include <memory>
#include <string_view>

#include "common/plugin/plugin.h"

// Tamp's own code returns its errors, so the servers do not expect exceptions. A library's code may throw.
namespace tamp::cli {

// The Status or Result of `call`, or Internal if it throws.
template <typename Call>
auto Catching(std::string_view what, const Call& call) -> decltype(call()) {
  try {
    return call();
  } catch (const std::exception& thrown) {
    return Internal("{} threw an exception: {}", what, thrown.what());
  } catch (...) {
    return Internal("{} threw something that is no std::exception", what);
  }
}

// The same task type, but none of its methods throws. Validate, Generate and Execute return an error instead. The
// others log it, and answer as TaskPlugin's defaults do. The plugin's `type` is called once, here, and is not guarded.
std::shared_ptr<const TaskPlugin> GuardPlugin(std::shared_ptr<const TaskPlugin> plugin);

}  // namespace tamp::cli
