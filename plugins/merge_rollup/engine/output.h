#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "common/columnar/shelf.h"
#include "plugins/merge_rollup/engine/crew.h"
#include "plugins/merge_rollup/engine/layout.h"
#include "plugins/merge_rollup/engine/merge.h"

namespace tamp::merge_rollup {

// The rows at which a stretch of one division ends, the batch's length being the last.
std::vector<int64_t> DivisionEnds(const arrow::RecordBatch& batch, const Layout& layout);

// Cuts finished rows into segments, whose row groups all threads encode. A few segments at a time take their row
// groups as they come. Any others are written in one go once complete, so open files do not grow with the divisions.
class Output {
 public:
  Output(const MergeJob& job, const Layout& layout, Crew& crew, Shelf& shelf, const ExecutionContext& context);

  // These three are steps of the crew. Rows of one division keep the order in which they are added.
  Status Add(const BatchPtr& batch);
  // Also promises that no more rows will come for any division before the batch's last.
  Status AddSorted(const BatchPtr& batch);
  void CloseAll();

  // These are for when the crew has stopped.
  std::vector<Segment> Segments() const;
  void DeleteFiles();

 private:
  // The bucket and the partition, ordered as their columns are.
  using Division = std::pair<std::optional<int64_t>, std::optional<int32_t>>;
  struct File;
  struct OpenFile {
    std::shared_ptr<File> file;
    int64_t rows = 0;
    std::vector<ShelvedRows> pending;
    int64_t pending_rows = 0;
    int64_t pending_bytes = 0;
  };

  Division DivisionOf(const arrow::RecordBatch& batch, int64_t row) const;
  void Append(const Division& division, ShelvedRows rows);
  void PostRowGroup(OpenFile& open, bool last);
  void Close(const Division& division);
  Status EncodePending(std::vector<ShelvedRows> pending, File& file, size_t index);
  Status WriteReady(File& file, std::unique_lock<std::mutex>& lock);
  Status WriteRowGroup(File& file, const ShelvedRows& row_group);
  Status Finish(File& file);
  Segment Describe(const Division& division, int64_t number) const;
  std::string PathOf(const Segment& segment) const;

  const MergeJob& job_;
  const Layout& layout_;
  Crew& crew_;
  Shelf& shelf_;
  const ExecutionContext& context_;
  std::map<Division, OpenFile> open_;
  int64_t begun_files_ = 0;

  std::mutex mutex_;  // Guards these and every File.
  int streaming_files_ = 0;
  std::map<std::pair<Division, int64_t>, Segment> written_;
};

}  // namespace tamp::merge_rollup
