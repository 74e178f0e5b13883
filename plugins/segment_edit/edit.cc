#include "plugins/segment_edit/edit.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>

#include "common/base/log.h"
#include "common/columnar/parquet_reader.h"
#include "common/columnar/row_filter.h"
#include "common/columnar/segment_writer.h"

namespace tamp::segment_edit {
namespace {

constexpr int64_t kMaxBufferBytes = int64_t{96} << 20;

// Rows are known by their positions in the input's file.
class Editor {
 public:
  Editor(const WorkOrder& order, const Edit& edit, const ExecutionContext& context)
      : order_(order),
        edit_(edit),
        context_(context),
        input_(order.inputs.front()),
        room_{context.memory_bytes / 4, context.scratch_dir, &context.cancelled},
        all_(RowIds::Range(0, input_.rows)),
        superseded_(order.keys.Of(input_).superseded.PositionsIn(input_.ids())),
        hidden_(HiddenPositions(input_, order.keys)) {}

  Result<Proposal> Run() {
    if (edit_.change || edit_.remove) TAMP_TRY(Survey().In("segment " + input_.name));
    Proposal proposal{.changes_rows = false, .mark = edit_.mark};
    if (removed_.empty() && !changes_ && !edit_.converts) return proposal;
    TAMP_ASSIGN(const std::vector<std::string> kept_times, HiddenColumns());
    TAMP_ASSIGN(auto reader, OpenSegment(context_.store, order_.table_root, input_, edit_.reading, kept_times, room_));
    if (removed_.empty() && !changes_ && !reader->alters_rows()) return proposal;

    proposal.changes_rows = reader->alters_rows();
    proposal.alters_values = changes_;
    proposal.removed = {input_.name};
    const RowIds left_out = removed_ | superseded_;
    proposal.rows = {.read = input_.rows, .dropped = left_out.size()};
    if (!removed_.empty()) {
      proposal.purged_rows = (removed_ - hidden_).size();
      proposal.changes_keys = !order_.definition->config.indexes_keys();
    }
    proposal.result = {{"numRecordsPurged", std::to_string(proposal.purged_rows.value_or(0))}};
    if (left_out.size() == input_.rows) return proposal;

    Segment& output = proposal.added.emplace_back(Successor(left_out));
    const Status written = Write(*WithoutRows(std::move(reader), left_out), kept_times, output);
    if (written.ok()) return proposal;
    LogIfFailed(context_.store.Delete(order_.PathOf(output.file)));
    return written;
  }

 private:
  Status CheckWanted() const { return context_.cancelled ? Cancelled("the subtask was cancelled") : Status(); }

  Status Survey() {
    std::vector<std::string> columns = edit_.columns;
    if (columns.empty()) columns.push_back(edit_.reading->schema.fields.front().name);
    const RowIds unseen = edit_.removes_hidden_rows ? RowIds() : superseded_;
    const RowIds seen = all_ - unseen;
    const DefinitionPtr part = Projection(*WithoutDefaults(*edit_.reading, columns), columns);
    TAMP_ASSIGN(auto reader, OpenSegment(context_.store, order_.table_root, input_, part, {}, room_));
    reader = WithoutRows(std::move(reader), unseen);
    for (int64_t done = 0;;) {
      TAMP_TRY(CheckWanted());
      context_.report("reading", done, seen.size());
      TAMP_ASSIGN(const BatchPtr stored, reader->Next());
      if (!stored) break;
      TAMP_TRY(Judge(stored, seen.ByRank(done, stored->num_rows())));
      done += stored->num_rows();
    }
    if (!edit_.removes_hidden_rows) removed_ -= hidden_;
    return {};
  }

  Status Judge(const BatchPtr& stored, const RowIds& positions) {
    if (positions.size() != stored->num_rows()) return Corrupt("it has more rows than it was written with");
    TAMP_ASSIGN(const BatchPtr batch, edit_.change ? edit_.change(stored) : stored);
    changes_ |= batch != stored;
    if (!edit_.remove) return {};
    TAMP_ASSIGN(const std::vector<int32_t> rows, edit_.remove(*batch));
    if (rows.empty()) return {};
    const std::vector<int64_t> position_of = positions.Between(0, INT64_MAX);
    for (const int32_t row : rows) removed_.Add(position_of[row]);
    return {};
  }

  // A rollup keeps the original times of some metrics in them.
  Result<std::vector<std::string>> HiddenColumns() const {
    TAMP_ASSIGN(auto file, context_.store.Open(order_.PathOf(input_.file)));
    const auto is_hidden = [](const std::string& column) { return column.starts_with(kHiddenColumnPrefix); };
    TAMP_ASSIGN(const auto parquet, OpenParquet(std::move(file), is_hidden, room_).In("segment " + input_.name));
    return parquet->schema()->field_names();
  }

  // An upload's name stays, so that a later upload under it still replaces these rows.
  Segment Successor(const RowIds& left_out) const {
    const std::string stem =
        fmt::format("{}__{}__{}__{}", edit_.name_prefix, FileNamePart(order_.definition->config.raw_name),
                    input_.partition.value_or(0), order_.attempt_id);
    Segment output = input_;
    if (output.uploaded_as.empty()) output.name = stem;
    output.file = stem + ".parquet";
    output.rows = input_.rows - left_out.size();
    output.first_row_id.reset();
    output.kept_ids = input_.ids().AtPositions(all_ - left_out);
    return output;
  }

  Status Write(BatchReader& reader, const std::vector<std::string>& kept_times, Segment& output) const {
    TAMP_ASSIGN(auto file, context_.store.Create(order_.PathOf(output.file)));
    const SegmentWriter::Options options{kept_times, std::min(context_.memory_bytes / 6, kMaxBufferBytes)};
    TAMP_ASSIGN(const auto writer, SegmentWriter::Open(std::move(file), order_.definition->schema, options));
    for (int64_t done = 0;;) {
      TAMP_TRY(CheckWanted());
      context_.report("writing", done, output.rows);
      TAMP_ASSIGN(const BatchPtr stored, reader.Next());
      if (!stored) break;
      TAMP_ASSIGN(const BatchPtr batch, changes_ ? edit_.change(stored) : stored);
      TAMP_TRY(writer->Write(batch));
      done += batch->num_rows();
    }
    TAMP_ASSIGN(const FileDigest digest, writer->Finish());
    output.bytes = digest.bytes;
    output.checksum = digest.checksum;
    if (writer->rows() == output.rows) return {};
    return Internal("{} rows of {} were to be kept, but {} were written", output.rows, input_.name, writer->rows());
  }

  const WorkOrder& order_;
  const Edit& edit_;
  const ExecutionContext& context_;
  const Segment& input_;
  const ReadRoom room_;
  const RowIds all_;
  const RowIds superseded_;
  const RowIds hidden_;
  RowIds removed_;
  bool changes_ = false;
};

}  // namespace

DefinitionPtr WithoutDefaults(const TableDefinition& table, const std::vector<std::string>& columns) {
  auto bare = std::make_shared<TableDefinition>(table);
  for (FieldSpec& field : bare->schema.fields) {
    if (std::ranges::count(columns, field.name) > 0) field.default_null_value.reset();
  }
  return bare;
}

Result<Proposal> EditSegment(const WorkOrder& order, const Edit& edit, const ExecutionContext& context) {
  if (order.inputs.size() != 1) return Internal("the subtask has {} inputs, and takes one", order.inputs.size());
  return Editor(order, edit, context).Run();
}

}  // namespace tamp::segment_edit
