#pragma once

#include <memory>
#include <string>

#include "common/deepstore/deep_store.h"

namespace tamp {

// A deep store in a folder, given by its absolute path.
std::shared_ptr<DeepStore> MakeLocalStore(std::string root);

}  // namespace tamp
