#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/columnar/local_files.h"
#include "common/keys/key_table.h"
#include "common/keys/rules.h"
#include "common/plugin/executor.h"

namespace tamp::upsert_compaction {

// The valid row of a key. Its number counts the rows that its file's reader gave before it.
struct Winner {
  struct Place {
    uint64_t is_delete : 1;
    uint64_t row : 39;
    uint64_t file : 24;
  };
  Place place{};
  std::string cells;
};

// What became of the rows that the files' readers gave.
struct Resolution {
  std::vector<int64_t> rows_by_file;
  int64_t superseded = 0;  // They lost to another row of their key, or were merged into one.
  int64_t deletes = 0;     // That won.
  int64_t refused = 0;     // Left out under `continueOnError`, since they could not be merged.
  std::string first_refusal;
};

// Finds the live rows that one load of the files, in their order, would leave.
class Resolver {
 public:
  // Takes some of a bucket's live rows. Several threads call it at once, each for a bucket of its own.
  using Sink = std::function<Status(size_t bucket, std::span<const Winner> live)>;

  // With Carry::kAll this is the only reading of the files, and so it also finishes them.
  Resolver(DefinitionPtr table, keys::Carry carry, LocalFiles& files, const ExecutionContext& context,
           int64_t memory_bytes);

  Status ReadFiles();
  Status Resolve(const Sink& sink);

  const keys::Rules& rules() const { return rules_; }
  const Resolution& resolution() const { return resolution_; }
  int64_t spilled_bytes() const { return keys_.spilled_bytes(); }

 private:
  Status ReadFile(size_t file);
  Status AddBatch(const arrow::RecordBatch& batch, const TableDefinition& read_as, size_t file,
                  keys::KeyTable::Writer& writer);
  Status ResolveBucket(size_t bucket, const Sink& sink);
  Result<std::vector<Winner>> ResolveGroup(keys::KeyGroup& group);
  Status Refuse(Winner::Place place, const Status& problem);

  const DefinitionPtr table_;
  const keys::Carry carry_;
  const keys::Rules rules_;
  const DefinitionPtr deciding_columns_;
  LocalFiles& files_;
  const ExecutionContext& context_;
  const keys::KeyReadingPlan plan_;
  keys::KeyTable keys_;

  std::mutex mutex_;
  Resolution resolution_;
  std::optional<Winner::Place> first_refused_;
  int64_t rows_read_ = 0;
  int64_t buckets_done_ = 0;
};

}  // namespace tamp::upsert_compaction
