#include "plugins/file_ingest/import/executor.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <span>

#include "common/archive/parallel.h"
#include "common/columnar/arrays.h"
#include "common/columnar/folder_columns.h"
#include "common/columnar/time_column.h"
#include "common/model/retention.h"
#include "plugins/file_ingest/import/config.h"
#include "plugins/file_ingest/import/ledger.h"
#include "plugins/file_ingest/load.h"
#include "plugins/file_ingest/staging.h"

namespace tamp::file_ingest {
namespace {

using Fate = LedgerEntry::Fate;

constexpr size_t kFilesOpenAtOnce = 32;
constexpr size_t kMaxImportWarnings = 10;

bool IsFileAtFault(const Status& error) {
  return error.code() == Code::kInvalid || error.code() == Code::kCorrupt || error.code() == Code::kTooLarge;
}

// What a first reading of one file found.
struct Reading {
  std::vector<std::pair<BatchPtr, RowPlaces>> held;
  int64_t held_bytes = 0;
  bool overflowed = false;  // Its rows did not fit in memory, and none is held.
  bool streamed = false;    // They have been passed on already.
  std::optional<TimeRange> time;
  int64_t dropped_rows = 0;
  std::vector<std::string> warnings;
};

// One pass over the subtask's files.
class Import {
 public:
  struct Folder {
    std::string path;
    std::vector<std::string> names;
    SourceOpener open;
    StringMap reader_options;
    Instant planned_at;
  };

  Import(const WorkOrder& order, const ExecutionContext& context, const Folder& folder, const RowSink& sink,
         Proposal& proposal)
      : order_(order),
        context_(context),
        folder_(folder),
        sink_(sink),
        proposal_(proposal),
        retention_(RetentionPolicyOf(order.definition->config, {})) {}

  Status Run() {
    for (size_t first = 0; first < folder_.names.size(); first += kFilesOpenAtOnce) {
      const auto names =
          std::span(folder_.names).subspan(first, std::min(kFilesOpenAtOnce, folder_.names.size() - first));
      std::vector<Result<std::shared_ptr<SourceFile>>> files(names.size(), std::shared_ptr<SourceFile>());
      TAMP_TRY(archive::CallSideBySide(names.size(), [&](size_t index) {
        files[index] = folder_.open(names[index]);
        return Status();
      }));
      for (size_t i = 0; i < names.size(); ++i) {
        if (folder_.names.size() > 1)
          context_.report("importing", static_cast<int64_t>(first + i), std::ssize(folder_.names));
        TAMP_TRY(Settle(fmt::format("{}/{}", folder_.path, names[i]), files[i]));
      }
    }
    return Conclude();
  }

 private:
  Status Settle(const std::string& path, const Result<std::shared_ptr<SourceFile>>& file) {
    Reading reading;
    Status read = file.ok() ? ReadFirst(path, *file, reading) : file.status();
    // One that is being written may well look damaged.
    if (file.ok() && (read.ok() || IsFileAtFault(read))) {
      if (const Status unchanged = (*file)->CheckUnchanged(); !unchanged.ok()) read = unchanged;
    }
    LedgerEntry entry{.bytes = file.ok() ? (*file)->size() : 0};
    if (read.ok() && IsExpired(reading) && !reading.streamed) {
      entry.fate = Fate::kExpired;
      entry.newest = reading.time->end;
    } else if (read.ok()) {
      TAMP_TRY(PassOn(path, *file, reading));
    } else if (!reading.streamed && (read.code() == Code::kNotFound || read.code() == Code::kConflict)) {
      ++put_off_;
      return {};
    } else if (!reading.streamed && IsFileAtFault(read)) {
      entry.fate = Fate::kRefused;
      entry.cause = read.message();
      if (first_refusal_.empty()) first_refusal_ = entry.cause;
    } else {
      return read;
    }
    ++fates_[entry.fate];
    proposal_.plugin_state[UriOfPath(path)] = WriteEntry(entry);
    return {};
  }

  Status ReadRows(const std::string& path, const std::shared_ptr<SourceFile>& file, const RowSink& take,
                  Reading& reading) {
    InputFile input{.file = file, .name = path, .options = WithFolderColumns(folder_.reader_options, path)};
    input.room = {context_.memory_bytes / 4, context_.scratch_dir, &context_.cancelled};
    TAMP_ASSIGN(const auto reader, OpenInputFile(std::move(input), order_.definition));
    while (true) {
      TAMP_TRY(CheckCancelled(context_));
      const auto done = static_cast<int64_t>(reader->fraction_read() * static_cast<double>(file->size()));
      if (folder_.names.size() == 1) context_.report("importing", done, file->size());
      TAMP_ASSIGN(const BatchPtr batch, reader->Next());
      if (!batch) break;
      const auto places = [path, within = reader->places()](int64_t row) {
        return fmt::format("{}, {}", Printable(path), within(row));
      };
      TAMP_TRY(take(batch, places));
    }
    reading.dropped_rows = reader->dropped_rows();
    reading.warnings = reader->warnings();
    return {};
  }

  Status ReadFirst(const std::string& path, const std::shared_ptr<SourceFile>& file, Reading& reading) {
    const auto take = [&](const BatchPtr& batch, const RowPlaces& places) -> Status {
      if (reading.streamed) return sink_(batch, places);
      if (const FieldSpec* field = retention_ ? order_.definition->time_field() : nullptr) {
        TAMP_ASSIGN(const auto times, ToEpochMs(batch->GetColumnByName(field->name), *field));
        Widen(reading.time, RangeOf(*times));
      }
      if (reading.overflowed) return {};
      reading.held.emplace_back(batch, places);
      reading.held_bytes += ByteSize(*batch);
      if (reading.held_bytes <= context_.memory_bytes / 8) return {};
      // A lone file that turns out bad takes no other's rows with it.
      reading.streamed = folder_.names.size() == 1 && !IsExpired(reading);
      reading.overflowed = !reading.streamed;
      if (reading.overflowed) reading.held.clear();
      return Release(reading);
    };
    return ReadRows(path, file, take, reading);
  }

  Status Release(Reading& reading) {
    for (const auto& [batch, places] : std::exchange(reading.held, {})) TAMP_TRY(sink_(batch, places));
    return {};
  }

  Status PassOn(const std::string& path, const std::shared_ptr<SourceFile>& file, Reading& reading) {
    TAMP_TRY(Release(reading));
    if (reading.overflowed) {
      TAMP_TRY(ReadRows(path, file, sink_, reading));
      TAMP_TRY(file->CheckUnchanged());
    }
    proposal_.rows.read += reading.dropped_rows;
    proposal_.rows.dropped += reading.dropped_rows;
    for (std::string& warning : reading.warnings) {
      if (proposal_.warnings.size() < kMaxImportWarnings) proposal_.warnings.push_back(std::move(warning));
    }
    return {};
  }

  bool IsExpired(const Reading& reading) const {
    return retention_ && reading.time && IsPastRetention({.time = reading.time}, *retention_, folder_.planned_at);
  }

  Status Conclude() {
    const int64_t loaded = fates_[Fate::kLoaded];
    const int64_t expired = fates_[Fate::kExpired];
    const int64_t refused = fates_[Fate::kRefused];
    const std::string refusals = fmt::format("{} file(s) cannot be loaded, such as {}", refused, first_refusal_);
    if (refused > 0 && loaded + expired == 0) return Invalid("{}", refused == 1 ? first_refusal_ : refusals);
    if (refused > 0) proposal_.warnings.push_back(refusals);
    if (expired > 0)
      proposal_.warnings.push_back(fmt::format("{} file(s) are past retention, and were not loaded", expired));
    if (put_off_ > 0)
      proposal_.warnings.push_back(fmt::format("{} file(s) are gone or being written, and were not loaded", put_off_));
    proposal_.result = {{"filesLoaded", std::to_string(loaded)},
                        {"filesPastRetention", std::to_string(expired)},
                        {"filesRefused", std::to_string(refused)},
                        {"filesPutOff", std::to_string(put_off_)},
                        {"rowsLeftOut", std::to_string(proposal_.rows.dropped)}};
    return {};
  }

  const WorkOrder& order_;
  const ExecutionContext& context_;
  const Folder& folder_;
  const RowSink& sink_;
  Proposal& proposal_;
  const std::optional<RetentionPolicy> retention_;
  std::map<Fate, int64_t> fates_;
  int64_t put_off_ = 0;
  std::string first_refusal_;
};

// With only those of the order's files that the table still asks for.
Result<Import::Folder> FolderOfOrder(const WorkOrder& order, const ExecutionContext& context) {
  const auto setting = [&](const char* key) { return Lookup(order.configs, key).value_or(""); };
  const auto block = order.definition->config.tasks.find(kImportType);
  if (block == order.definition->config.tasks.end()) return Import::Folder();
  TAMP_ASSIGN(const ImportConfig config, ParseImportConfig(*order.definition, block->second));
  const auto index = static_cast<size_t>(ParseInteger(setting(kSourceIndexKey)).value_or(0));
  if (index >= config.sources.size() || config.sources[index].folder.uri != setting(kFolderUriKey))
    return Import::Folder();
  const ImportSource& source = config.sources[index];

  Import::Folder folder{.path = PathOfUri(setting(kFolderPathKey)),
                        .reader_options = source.reader_options,
                        .planned_at = FromEpochMs(ParseInteger(setting(kPlannedAtKey)).value_or(0))};
  std::vector<std::string> names;
  names.reserve(order.imports.size());
  for (const std::string& uri : order.imports) names.push_back(PathOfUri(uri).substr(folder.path.size() + 1));
  TAMP_ASSIGN(const std::vector<bool> admitted, source.Admits(folder.path, names));
  for (size_t i = 0; i < names.size(); ++i) {
    if (admitted[i]) folder.names.push_back(std::move(names[i]));
  }
  TAMP_ASSIGN(folder.open, context.open_folder(PathOfUri(setting(kFolderAddressKey))));
  return folder;
}

}  // namespace

Result<Proposal> ImportFiles(const WorkOrder& order, const ExecutionContext& context) {
  TAMP_ASSIGN(const Import::Folder folder, FolderOfOrder(order, context));
  if (folder.names.empty()) return Proposal();
  return LoadRows(order, context, "the import", [&](const RowSink& sink, Proposal& proposal) {
    return Import(order, context, folder, sink, proposal).Run();
  });
}

}  // namespace tamp::file_ingest
