#pragma once

#include <string_view>

#include "common/base/json_fwd.h"
#include "common/base/status.h"

// Settings are known for secrets by their names. Replies show a mask in their place.
namespace tamp::controller {

inline constexpr const char* kSecretMask = "*****";

bool NamesSecret(std::string_view key);

// At any depth. A value that is wholly ${NAME} gives nothing away, and stays.
Json Masked(Json config);
// The same for one setting's value.
Json MaskedValue(std::string_view key, Json value);

// For a config that was read, edited and sent back: each mask takes the value that `stored` has in that place.
Status Unmask(Json& config, const Json& stored);

}  // namespace tamp::controller
