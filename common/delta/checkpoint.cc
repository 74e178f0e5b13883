#include "common/delta/checkpoint.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_nested.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/writer.h>

#include "common/base/json.h"
#include "common/columnar/arrow_file.h"
#include "common/columnar/arrow_status.h"
#include "common/delta/actions.h"
#include "common/delta/layout.h"

namespace tamp::delta {
namespace {

constexpr int64_t kActionsPerRowGroup = 5000;

std::shared_ptr<arrow::DataType> ActionType() {
  using arrow::field;
  using arrow::struct_;
  const auto& text = arrow::utf8();
  const auto& int32 = arrow::int32();
  const auto& int64 = arrow::int64();
  const auto texts = arrow::list(field("element", text));
  const auto map = arrow::map(text, text);
  const auto vector = struct_({field("storageType", text), field("pathOrInlineDv", text), field("offset", int32),
                               field("sizeInBytes", int32), field("cardinality", int64)});
  const auto file = [&](const arrow::FieldVector& own) {
    arrow::FieldVector fields{field("path", text), field("partitionValues", map), field("size", int64),
                              field("dataChange", arrow::boolean()), field("deletionVector", vector)};
    fields.insert(fields.end(), own.begin(), own.end());
    return struct_(fields);
  };
  return struct_({
      field("txn", struct_({field("appId", text), field("version", int64), field("lastUpdated", int64)})),
      field("add", file({field("modificationTime", int64), field("tags", map), field("stats", text)})),
      field("remove", file({field("deletionTimestamp", int64), field("extendedFileMetadata", arrow::boolean())})),
      field("metaData", struct_({field("id", text), field("name", text), field("description", text),
                                 field("format", struct_({field("provider", text), field("options", map)})),
                                 field("schemaString", text), field("partitionColumns", texts),
                                 field("configuration", map), field("createdTime", int64)})),
      field("protocol", struct_({field("minReaderVersion", int32), field("minWriterVersion", int32),
                                 field("readerFeatures", texts), field("writerFeatures", texts)})),
  });
}

// `value` is one of our own actions, or a part of one, so it has the type's shape.
arrow::Status Append(const Json& value, const arrow::DataType& type, arrow::ArrayBuilder& builder) {
  if (value.is_null()) return builder.AppendNull();
  switch (type.id()) {
    case arrow::Type::STRUCT:
      for (int i = 0; i < type.num_fields(); ++i) {
        const auto member = value.find(type.field(i)->name());
        ARROW_RETURN_NOT_OK(member == value.end() ? builder.child(i)->AppendNull()
                                                  : Append(*member, *type.field(i)->type(), *builder.child(i)));
      }
      return static_cast<arrow::StructBuilder&>(builder).Append();
    case arrow::Type::LIST: {
      auto& list = static_cast<arrow::ListBuilder&>(builder);
      ARROW_RETURN_NOT_OK(list.Append());
      for (const Json& item : value) ARROW_RETURN_NOT_OK(Append(item, *arrow::utf8(), *list.value_builder()));
      return arrow::Status::OK();
    }
    case arrow::Type::MAP: {
      auto& map = static_cast<arrow::MapBuilder&>(builder);
      ARROW_RETURN_NOT_OK(map.Append());
      for (const auto& [key, item] : value.items()) {
        ARROW_RETURN_NOT_OK(Append(key, *arrow::utf8(), *map.key_builder()));
        ARROW_RETURN_NOT_OK(Append(item, *arrow::utf8(), *map.item_builder()));
      }
      return arrow::Status::OK();
    }
    case arrow::Type::BOOL:
      return static_cast<arrow::BooleanBuilder&>(builder).Append(value.get<bool>());
    case arrow::Type::INT32:
      return static_cast<arrow::Int32Builder&>(builder).Append(value.get<int32_t>());
    case arrow::Type::INT64:
      return static_cast<arrow::Int64Builder&>(builder).Append(value.get<int64_t>());
    default:
      return static_cast<arrow::StringBuilder&>(builder).Append(value.get_ref<const std::string&>());
  }
}

class ActionWriter {
 public:
  Status Open(const std::shared_ptr<arrow::io::OutputStream>& sink) {
    TAMP_ASSIGN(builder_, FromArrow(arrow::MakeBuilder(type_)));
    // The one codec that every reader is built with.
    const auto properties = parquet::WriterProperties::Builder().compression(parquet::Compression::SNAPPY)->build();
    TAMP_ASSIGN(file_, FromArrow(parquet::arrow::FileWriter::Open(arrow::Schema(type_->fields()),
                                                                  arrow::default_memory_pool(), sink, properties)));
    return {};
  }

  Status Add(const Json& action) {
    TAMP_TRY(FromArrow(Append(action, *type_, *builder_)));
    return ++actions_ % kActionsPerRowGroup == 0 ? Flush() : Status();
  }

  Status Close() {
    if (builder_->length() > 0) TAMP_TRY(Flush());
    return FromArrow(file_->Close());
  }

  int64_t actions() const { return actions_; }

 private:
  Status Flush() {
    TAMP_ASSIGN(const auto rows, FromArrow(builder_->Finish()));
    TAMP_ASSIGN(const auto batch, FromArrow(arrow::RecordBatch::FromStructArray(rows)));
    TAMP_TRY(FromArrow(file_->NewBufferedRowGroup()));
    return FromArrow(file_->WriteRecordBatch(*batch));
  }

  const std::shared_ptr<arrow::DataType> type_ = ActionType();
  std::unique_ptr<arrow::ArrayBuilder> builder_;
  std::unique_ptr<parquet::arrow::FileWriter> file_;
  int64_t actions_ = 0;
};

Status AddActions(const Publication& publication, ActionWriter& writer) {
  const TableState& table = publication.table;
  TAMP_TRY(writer.Add(ProtocolAction(publication.delta)));
  TAMP_TRY(writer.Add(MetadataAction(publication)));
  for (const auto& [name, segment] : table.segments) {
    if (Listed(publication.delta, segment).live_rows() > 0)
      TAMP_TRY(writer.Add(AddAction(publication, segment, false)));
  }
  // A tombstone lasts as long as its file is kept.
  const auto bury = [&](const Segment& segment, Instant time) {
    return writer.Add(RemoveAction(table.root, {segment.file, segment.bytes}, time, false));
  };
  for (const auto& [key, retired] : table.retired) TAMP_TRY(bury(retired.segment, retired.removed_at));
  for (const auto& [id, replacement] : table.replacements) {
    if (replacement.state != ReplacementState::kCompleted) continue;
    for (const auto& [name, segment] : replacement.segments) TAMP_TRY(bury(segment, replacement.time));
  }
  return writer.Close();
}

}  // namespace

Status WriteCheckpoint(DeepStore& store, const Publication& publication) {
  const TableState& table = publication.table;
  TAMP_ASSIGN(const auto file, store.Create(table.root + "/" + CheckpointFile(table.version)));
  ActionWriter writer;
  TAMP_TRY(Guarded([&]() -> Status {
    TAMP_TRY(writer.Open(AsArrowStream(*file)));
    return AddActions(publication, writer);
  }));
  // Another leader's has the same actions.
  if (const Status finished = file->Finish().status(); finished.code() != Code::kConflict) TAMP_TRY(finished);
  return store.Replace(table.root + "/" + kLastCheckpointFile,
                       DumpJson({{"version", table.version}, {"size", writer.actions()}}) + "\n");
}

}  // namespace tamp::delta
