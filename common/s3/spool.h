#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "common/deepstore/deep_store.h"

namespace tamp::s3 {

inline constexpr int64_t kBlockBytes = int64_t{4} << 20;

struct PlannedFile {
  std::string path;
  int64_t bytes = 0;
};

struct SpoolOptions {
  std::string scratch_dir;
  int downloads = 4;              // At once. Each holds a block in memory.
  size_t blocks = 512;            // Kept on disk. The one that has gone unused for longest makes room.
  int blocks_ahead = 32;          // Of each reader.
  std::vector<PlannedFile> plan;  // The files that will be read, in their order, as far as that is known.
};

// A slow store as one job sees it. Files are downloaded in the background, in large blocks and ahead of their readers,
// into a scratch file, so that reading one twice or in small pieces costs nothing more. Near the end of a planned file
// the next ones are begun. A look at a large Parquet file's footer downloads only that.
// It is for files that do not change. `remote` has to outlive the store and its readers.
std::shared_ptr<DeepStore> Spooled(DeepStore& remote, SpoolOptions options);

// How many downloads fit into an eighth of a job's memory.
int DownloadsWithin(int64_t memory_bytes);
// What is left for the job itself, after those downloads and as much again for uploads and the SDK.
int64_t MemoryBesideTransfers(int64_t memory_bytes);

}  // namespace tamp::s3
