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

// The same task type, but none of its methods throws. One that can return an error does so. Any other logs it, and
// answers as TaskPlugin's default does. The plugin's `type` is called once, here, and is not guarded.
std::shared_ptr<const TaskPlugin> GuardPlugin(std::shared_ptr<const TaskPlugin> plugin);

}  // namespace tamp::cli
