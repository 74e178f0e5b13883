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

#include "common/columnar/chunk_copy.h"
#include "common/columnar/input_file.h"

namespace tamp {

// Users' files, as the input of one job. Once surveyed, it is safe from any thread.
class LocalFiles {
 public:
  // While one lives, it opens the files of every job in this process, which may then lie elsewhere than on this
  // machine.
  class Opener {
   public:
    using Open = std::function<Result<std::shared_ptr<FileReader>>(const std::string& path)>;

    explicit Opener(Open open);
    Opener(const Opener&) = delete;
    Opener& operator=(const Opener&) = delete;
    ~Opener();
  };

  LocalFiles(std::vector<std::string> paths, StringMap reader_options)
      : paths_(std::move(paths)), reader_options_(std::move(reader_options)) {}

  // Learns what the Parquet footers tell. A file that has none is left for its reader to judge.
  Status Survey(const std::atomic<bool>& cancelled);

  size_t count() const { return paths_.size(); }
  const std::string& path(size_t index) const { return paths_[index]; }
  bool is_parquet(size_t index) const { return parquet_rows_of_[index].has_value(); }
  int64_t bytes() const { return bytes_; }
  // 0 where it is not known.
  int64_t rows() const { return other_bytes_ ? 0 : parquet_rows_; }
  // A line of text takes at least two bytes. Compressed bytes set no limit.
  int64_t most_rows() const {
    return any_compressed_ ? INT64_MAX : parquet_rows_ + other_bytes_.value_or(0) / 2 + std::ssize(paths_);
  }
  bool has_hidden_columns() const { return has_hidden_columns_; }

  Result<std::unique_ptr<InputReader>> Open(size_t index, DefinitionPtr table, const ReadRoom& room,
                                            const std::vector<std::string>& hidden_columns = {}) const;
  // Nothing also where the reader's options or the file's folders would have a say.
  Result<std::optional<CopyableFile>> OpenToCopy(size_t index, const TableDefinition& table,
                                                 const CopyRules& rules) const;

  // Notes what a reader that has reached its end left out and warned of. Call it once for each file.
  void Finish(size_t index, const InputReader& reader);
  // These three are for when all are finished.
  int64_t dropped_rows() const { return dropped_rows_; }
  // As `rows`, with those that unnesting added.
  int64_t rows_read() const { return rows() == 0 ? 0 : rows() + added_rows_; }
  std::vector<std::string> Warnings() const;

 private:
  const std::vector<std::string> paths_;
  const StringMap reader_options_;
  std::vector<std::optional<int64_t>> parquet_rows_of_;
  int64_t bytes_ = 0;
  int64_t parquet_rows_ = 0;
  std::optional<int64_t> other_bytes_;
  bool any_compressed_ = false;
  bool has_hidden_columns_ = false;

  std::mutex mutex_;
  int64_t dropped_rows_ = 0;
  int64_t added_rows_ = 0;
  std::map<size_t, std::vector<std::string>> warnings_;
};

}  // namespace tamp
