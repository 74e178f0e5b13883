#pragma once

#include <atomic>
#include <filesystem>
#include <string>

#include "common/keys/index_store.h"

// The sorted files that an attempt leaves in its lane's folder. They enter the index only when a later order shows that
// the attempt was committed, and the lane is still as the attempt found it.
namespace tamp::keys {

std::filesystem::path StagedFolder(const std::filesystem::path& index_folder, Lane lane);
std::filesystem::path StagedRun(const HeldIndex& index, int number);

// Follows the last of the runs, which holds the markers.
Status WriteReceipt(const HeldIndex& index, const std::string& attempt_id, int runs);

// Applies or discards what is staged in the index's lane, and removes its folder.
Status SettleStaged(const HeldIndex& index, const KeyState& keys, const std::atomic<bool>& cancelled);

}  // namespace tamp::keys
