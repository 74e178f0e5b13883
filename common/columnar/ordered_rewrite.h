#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/columnar/batch.h"
#include "common/columnar/read_room.h"
#include "common/deepstore/deep_store.h"
#include "common/model/segment.h"
#include "common/model/table_definition.h"

namespace tamp {

// "Read these sources in order, and write their rows as segments", with no sorting and no hashing of rows.
struct OrderedRewrite {
  DefinitionPtr table;

  // Each source is opened and read by one thread, several at a time. A thread that gets too far ahead helps to encode
  // instead, so small sources (such as row groups) spread the reading best. Readers give conformed batches with no
  // hidden columns. A null reader has no rows.
  size_t sources = 0;
  std::function<Result<std::unique_ptr<BatchReader>>(size_t source, const ReadRoom& room)> open;

  // Gives each partition of the table's partition config its own segments. The order holds within each.
  bool split_partitions = false;
  int64_t max_rows_per_segment = 5'000'000;
  std::string output_root;  // A folder of the store, or empty for the store itself.
  // A segment is named by this and a number from 0, and its file by its name and ".parquet".
  std::string name_prefix;

  int threads = 1;
  int64_t memory_bytes = int64_t{1} << 30;
  std::string scratch_dir;
  std::function<void(int64_t rows_so_far)> report = [](int64_t) {};
};

// Gives full segments and a remainder, by partition and then in the order of their rows, or none if there is no row.
// Each has its name, file, rows, bytes, checksum and time range, and if split its partition and the scheme of that.
// After an error none of them remains.
Result<std::vector<Segment>> RewriteInOrder(const OrderedRewrite& job, DeepStore& store,
                                            const std::atomic<bool>& cancelled);

}  // namespace tamp
