#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// The names in a Delta table, relative to its root. Each follows from the root and a version, so whichever leader
// writes a version chooses the same ones. They are a stored format.
namespace tamp::delta {

inline constexpr const char* kLogFolder = "_delta_log";
inline constexpr const char* kLastCheckpointFile = "_delta_log/_last_checkpoint";
inline constexpr std::string_view kEntrySuffix = ".json";
inline constexpr std::string_view kCheckpointSuffix = ".checkpoint.parquet";

std::string EntryFile(int64_t version);
std::string CheckpointFile(int64_t version);

// These two are UUIDs.
std::string TableId(std::string_view root);
std::string VectorFileId(std::string_view root, int64_t version);

// The file of the deletion vectors that this version wrote, and the reverse.
std::string VectorFile(std::string_view root, int64_t version);
std::optional<int64_t> VersionOfVectorFile(std::string_view root, std::string_view file);

}  // namespace tamp::delta
