#include "common/columnar/local_files.h"

#include <algorithm>

#include "common/columnar/folder_columns.h"
#include "common/columnar/input_format.h"
#include "common/columnar/parquet_reader.h"

namespace tamp {
namespace {

LocalFiles::Opener::Open& OpenFile() {
  static LocalFiles::Opener::Open open = OpenLocalFile;
  return open;
}

}  // namespace

LocalFiles::Opener::Opener(Open open) { OpenFile() = std::move(open); }
LocalFiles::Opener::~Opener() { OpenFile() = OpenLocalFile; }

Status LocalFiles::Survey(const std::atomic<bool>& cancelled) {
  for (const std::string& path : paths_) {
    if (cancelled) return Cancelled("reading was cancelled");
    TAMP_ASSIGN(const auto file, OpenFile()(path));
    bytes_ += file->size();
    const Result<ParquetOutline> parquet = OutlineParquet(file);
    if (parquet.status().code() == Code::kIo) return parquet.status();
    parquet_rows_of_.push_back(parquet.ok() ? std::optional(parquet->rows) : std::nullopt);
    if (parquet.ok()) {
      parquet_rows_ += parquet->rows;
      has_hidden_columns_ |=
          std::ranges::any_of(parquet->columns, [](const auto& name) { return name.starts_with(kHiddenColumnPrefix); });
    } else {
      other_bytes_ = other_bytes_.value_or(0) + file->size();
      TAMP_ASSIGN(const bool compressed, MayBeCompressed(*file));
      any_compressed_ = any_compressed_ || compressed;
    }
  }
  return {};
}

Result<std::unique_ptr<InputReader>> LocalFiles::Open(size_t index, DefinitionPtr table, const ReadRoom& room,
                                                      const std::vector<std::string>& hidden_columns) const {
  TAMP_ASSIGN(auto file, OpenFile()(paths_[index]));
  StringMap options = WithFolderColumns(reader_options_, paths_[index]);
  return OpenInputFile({std::move(file), paths_[index], std::move(options), hidden_columns, room}, std::move(table));
}

Result<std::optional<CopyableFile>> LocalFiles::OpenToCopy(size_t index, const TableDefinition& table,
                                                           const CopyRules& rules) const {
  StringMap options = WithFolderColumns(reader_options_, paths_[index]);
  if (EqualsIgnoreCase(Lookup(options, "inputFormat").value_or(""), "parquet")) options.erase("inputFormat");
  if (parquet_rows_of_[index].value_or(0) < rules.least_rows || !is_parquet(index) || !options.empty())
    return std::nullopt;
  TAMP_ASSIGN(auto file, OpenFile()(paths_[index]));
  return CopyableFile::Open(std::move(file), table, rules);
}

void LocalFiles::Finish(size_t index, const InputReader& reader) {
  const std::lock_guard lock(mutex_);
  dropped_rows_ += reader.dropped_rows();
  added_rows_ += reader.added_rows();
  if (std::vector<std::string> lines = reader.warnings(); !lines.empty()) warnings_[index] = std::move(lines);
}

// Files tend to share their faults, so the first few speak for all.
std::vector<std::string> LocalFiles::Warnings() const {
  constexpr size_t kMaxFiles = 3;
  std::vector<std::string> lines;
  size_t files = 0;
  for (const auto& [index, of_file] : warnings_) {
    if (++files > kMaxFiles) break;
    lines.insert(lines.end(), of_file.begin(), of_file.end());
  }
  if (files > kMaxFiles) lines.push_back(fmt::format("{} files have warnings in all", warnings_.size()));
  return lines;
}

}  // namespace tamp
