#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "common/plugin/executor.h"
#include "common/stream/stream.h"

namespace tamp::intake {

// The records that one attempt could not store, as a file of JSON Lines. Without Finish it leaves no file.
class DeadLetters {
 public:
  // Its arguments must outlive it.
  DeadLetters(const WorkOrder& order, const StreamRead& read, DeepStore& store);

  Status Add(const stream::Record& record, std::string_view cause);
  Status Finish();

  int64_t count() const { return count_; }
  // Relative to the table's root. Empty if there is no record.
  const std::string& file() const { return file_; }

 private:
  void AppendBytes(std::string_view name, std::optional<std::string_view> bytes);
  Status Flush();

  const WorkOrder& order_;
  const StreamRead& read_;
  DeepStore& store_;
  std::string file_;
  std::unique_ptr<FileWriter> writer_;
  std::string lines_;
  int64_t count_ = 0;
};

}  // namespace tamp::intake
