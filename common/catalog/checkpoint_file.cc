#include "common/catalog/checkpoint_file.h"

#include "common/base/checksum.h"
#include "common/catalog/layout.h"
#include "common/catalog/sealed_file.h"

// The lines are the state without its segments, the Delta state, each current segment, and each retired one.
namespace tamp {
namespace {

class LineWriter {
 public:
  explicit LineWriter(FileWriter& file) : file_(file) {}

  Status Add(const std::string& record) {
    block_.append(record).push_back('\n');
    return block_.size() < kBlockBytes ? Status() : Flush();
  }

  Result<FileDigest> Seal() {
    TAMP_TRY(Flush());
    TAMP_TRY(file_.Append(SealLine(checksum_.value())));
    return file_.Finish();
  }

 private:
  static constexpr size_t kBlockBytes = size_t{1} << 20;

  Status Flush() {
    checksum_.Add(block_);
    return file_.Append(std::exchange(block_, {}));
  }

  FileWriter& file_;
  std::string block_;
  RunningChecksum checksum_;
};

Status ReadLine(std::string_view line, int64_t number, Publication& into) {
  if (number == 0) {
    TAMP_ASSIGN(into.table, Decode<TableState>(line));
  } else if (number == 1) {
    TAMP_ASSIGN(into.delta, Decode<DeltaState>(line));
  } else if (IsRecord<Segment>(line)) {
    TAMP_ASSIGN(Segment segment, Decode<Segment>(line));
    std::string name = segment.name;
    into.table.segments.emplace(std::move(name), std::move(segment));
  } else {
    TAMP_ASSIGN(RetiredEntry entry, Decode<RetiredEntry>(line));
    into.table.retired.emplace(std::move(entry.key), std::move(entry.retired));
  }
  return {};
}

}  // namespace

Result<CheckpointRecord> WriteCheckpointFile(DeepStore& store, Publication publication, std::string_view unique_id) {
  TableState& table = publication.table;
  const SegmentMap segments = std::exchange(table.segments, {});
  const auto retired = std::exchange(table.retired, {});
  const std::string path = layout::Child(table.root, layout::CheckpointFile(table.version, unique_id));
  TAMP_ASSIGN(const auto file, store.Create(path));
  LineWriter lines(*file);
  TAMP_TRY(lines.Add(Encode(table)));
  TAMP_TRY(lines.Add(Encode(publication.delta)));
  for (const auto& [name, segment] : segments) TAMP_TRY(lines.Add(Encode(segment)));
  for (const auto& [key, segment] : retired) TAMP_TRY(lines.Add(Encode(RetiredEntry{key, segment})));
  TAMP_ASSIGN(const FileDigest digest, lines.Seal());
  return CheckpointRecord{table.version, {path, digest.checksum}};
}

Result<CheckpointContents> ReadCheckpointFile(DeepStore& store, const std::string& file) {
  TAMP_ASSIGN(const auto reader, store.Open(file));
  CheckpointContents contents;
  int64_t lines = 0;
  const auto read = [&](std::string_view line) { return ReadLine(line, lines++, contents.publication); };
  TAMP_ASSIGN(const SealCheck check, VisitSealedLines(*reader, read).In(store.Uri(file)));
  if (check.sealed ? lines < 2 : lines != 1) return Corrupt("{} ends early", store.Uri(file));
  contents.has_delta_log = check.sealed;
  contents.checksum = check.checksum;
  return contents;
}

}  // namespace tamp
