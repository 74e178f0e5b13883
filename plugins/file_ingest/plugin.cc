#include "plugins/file_ingest/plugin.h"

#include <arrow/record_batch.h>

#include "common/base/log.h"
#include "common/columnar/input_file.h"
#include "plugins/file_ingest/staging.h"

namespace tamp::file_ingest {
namespace {

// One attempt at loading one file.
class Load {
 public:
  Load(const WorkOrder& order, const ExecutionContext& context)
      : order_(order), context_(context), table_(*order.definition), staging_(table_, context) {}

  Result<Proposal> Run() {
    TAMP_TRY(ReadUpload());
    if (const Status written = WriteSegments(); !written.ok()) {
      DeleteSegments();
      return written;
    }
    return std::move(proposal_);
  }

 private:
  std::string PathOf(const std::string& file) const {
    return order_.table_root.empty() ? file : order_.table_root + "/" + file;
  }

  Status ReadUpload() {
    const std::optional<std::string> upload = Lookup(order_.configs, kUploadFileKey);
    if (!upload) return Invalid("{} needs the config {}", kTaskType, kUploadFileKey);
    InputFile input{.name = Lookup(order_.configs, kUploadNameKey).value_or(""), .options = order_.configs};
    input.room = {context_.memory_bytes / 4, context_.scratch_dir, &context_.cancelled};
    if (input.name.empty()) input.name = "the upload";
    TAMP_ASSIGN(input.file, context_.store.Open(PathOf(*upload)));
    const int64_t bytes = input.file->size();
    TAMP_ASSIGN(const auto reader, OpenInputFile(std::move(input), order_.definition));
    while (true) {
      TAMP_TRY(CheckCancelled(context_));
      context_.report("reading", static_cast<int64_t>(reader->fraction_read() * static_cast<double>(bytes)), bytes);
      TAMP_ASSIGN(const BatchPtr batch, reader->Next());
      if (!batch) break;
      proposal_.rows.read += batch->num_rows();
      TAMP_TRY(staging_.Add(batch));
    }
    proposal_.rows.dropped = reader->dropped_rows();
    proposal_.rows.read += reader->dropped_rows();
    proposal_.warnings = reader->warnings();
    return {};
  }

  Status WriteSegments() {
    const int64_t total = proposal_.rows.read - proposal_.rows.dropped;
    int64_t written = 0;
    for (const auto& [id, partition] : staging_.partitions()) {
      // It is listed before it is written: a Finish that fails may still have put the file in place.
      Segment& segment = proposal_.added.emplace_back(Describe(id, partition));
      TAMP_ASSIGN(auto file, context_.store.Create(PathOf(segment.file)));
      TAMP_ASSIGN(const auto writer, SegmentWriter::Open(std::move(file), table_.schema, {}));
      TAMP_TRY(staging_.WriteTo(partition, *writer));
      TAMP_ASSIGN(const FileDigest digest, writer->Finish());
      segment.rows = writer->rows();
      segment.bytes = digest.bytes;
      segment.checksum = digest.checksum;
      written += segment.rows;
      context_.report("writing", written, total);
    }
    return {};
  }

  Segment Describe(int32_t id, const Staging::Partition& partition) const {
    Segment segment{.time = partition.time, .partition_scheme = table_.config.PartitionScheme()};
    const std::string range =
        segment.time ? fmt::format("_{}_{}", EpochMs(segment.time->start), EpochMs(segment.time->end)) : "";
    segment.name = fmt::format("{}{}_{}_{}", FileNamePart(table_.config.raw_name), range, order_.attempt_id,
                               proposal_.added.size());
    segment.file = segment.name + ".parquet";
    if (!table_.config.partition_columns.empty()) segment.partition = id;
    return segment;
  }

  void DeleteSegments() {
    for (const Segment& segment : proposal_.added) {
      const Status deleted = context_.store.Delete(PathOf(segment.file));
      if (!deleted.ok()) LogWarning("a failed load left a file behind: {}", deleted.message());
    }
  }

  const WorkOrder& order_;
  const ExecutionContext& context_;
  const TableDefinition& table_;
  Staging staging_;
  Proposal proposal_;
};

class Plugin final : public TaskPlugin {
 public:
  std::string_view type() const override { return kTaskType; }

  Status Validate(const TableDefinition& /*table*/, const StringMap& /*task_config*/) const override { return {}; }

  // Its subtasks come from uploads, not from a schedule.
  Result<Plan> Generate(const PlanInput& /*input*/) const override { return Plan(); }

  Result<Proposal> Execute(const WorkOrder& order, const ExecutionContext& context) const override {
    return Load(order, context).Run();
  }
};

}  // namespace

std::shared_ptr<const TaskPlugin> MakePlugin() { return std::make_shared<Plugin>(); }

}  // namespace tamp::file_ingest
