#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "common/columnar/crew.h"
#include "common/columnar/shelf.h"
#include "common/deepstore/deep_store.h"
#include "common/model/segment.h"
#include "common/model/table_definition.h"

namespace tamp {

// A time bucket and a partition, ordered as their columns are. Rows of different divisions never share a segment.
using Division = std::pair<std::optional<int64_t>, std::optional<int32_t>>;

// Gives a segment all but its rows, bytes, checksum and time range. Files are numbered from 0 as they are begun.
using DescribeSegment = std::function<Segment(const Division& division, int64_t number)>;

// A batch for the output has the schema's columns, then the hidden ones, and then any of its division.
struct OutputSpec {
  DefinitionPtr table;
  std::vector<std::string> hidden_columns;
  std::optional<int> bucket_column;     // Int64, and null for a row with no time.
  std::optional<int> partition_column;  // Int32.
  std::string root;                     // A folder of the store, or empty for the store itself.
  int64_t max_rows_per_segment = 0;
  int64_t row_group_bytes = 0;  // The rows that one thread encodes at once.
  DescribeSegment describe;
};

// Cuts finished rows into segments, whose row groups all threads encode. A few segments at a time take their row
// groups as they come. Any others are written in one go once complete, so open files do not grow with the divisions.
class SegmentOutput {
 public:
  SegmentOutput(OutputSpec spec, DeepStore& store, Crew& crew, Shelf& shelf, const std::atomic<bool>& cancelled);

  // The rows at which a stretch of one division ends, the batch's length being the last. Safe from any thread.
  std::vector<int64_t> DivisionEnds(const arrow::RecordBatch& batch) const;

  // These are steps of the crew. Rows of one division keep the order in which they are added.
  Status Add(const BatchPtr& batch);
  // Also promises that no more rows will come for any division before the batch's last.
  Status AddSorted(const BatchPtr& batch);
  // Whether so many rows would go into one segment, if they came next.
  bool HasRoom(const Division& division, int64_t rows) const;
  // Takes a row group as EncodeRowGroup gives it. It has to have room.
  Status AddEncoded(const Division& division, const std::shared_ptr<arrow::Buffer>& row_group, int64_t rows,
                    const std::optional<TimeRange>& time);
  void CloseAll();

  // These are for when the crew has stopped.
  std::vector<Segment> Segments() const;
  void DeleteFiles();

 private:
  struct File;
  struct OpenFile {
    std::shared_ptr<File> file;
    int64_t rows = 0;
    std::vector<ShelvedRows> pending;
    int64_t pending_rows = 0;
    int64_t pending_bytes = 0;
  };

  Division DivisionOf(const arrow::RecordBatch& batch, int64_t row) const;
  OpenFile& FileFor(const Division& division);
  size_t NextRowGroup(File& file, bool last);
  void Append(const Division& division, ShelvedRows rows);
  void PostRowGroup(OpenFile& open, bool last);
  void Close(const Division& division);
  Status EncodePending(std::vector<ShelvedRows> pending, File& file, size_t index);
  Status Deliver(std::shared_ptr<arrow::Buffer> row_group, const std::optional<TimeRange>& time, File& file,
                 size_t index);
  Status WriteReady(File& file, std::unique_lock<std::mutex>& lock);
  Status WriteRowGroup(File& file, const ShelvedRows& row_group);
  Status Finish(File& file);
  std::string PathOf(const Segment& segment) const;

  const OutputSpec spec_;
  DeepStore& store_;
  Crew& crew_;
  Shelf& shelf_;
  const std::atomic<bool>& cancelled_;
  std::map<Division, OpenFile> open_;
  int64_t begun_files_ = 0;

  std::mutex mutex_;  // Guards these and every File.
  int streaming_files_ = 0;
  std::map<std::pair<Division, int64_t>, Segment> written_;
};

}  // namespace tamp
