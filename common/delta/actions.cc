#include "common/delta/actions.h"

#include "common/base/json.h"
#include "common/delta/layout.h"
#include "common/delta/schema.h"
#include "common/delta/statistics.h"
#include "common/delta/vector_file.h"

namespace tamp::delta {
namespace {

Json Action(const char* kind, Json fields) {
  Json action;
  action[kind] = std::move(fields);
  return action;
}

Json FileFields(std::string_view root, const ListedFile& file, bool data_change) {
  Json fields;
  fields["path"] = PercentEncode(file.file);
  fields["partitionValues"] = Json::object();
  fields["size"] = file.bytes;
  fields["dataChange"] = data_change;
  if (const std::optional<DeletionVector>& vector = file.vector) {
    fields["deletionVector"] = {{"storageType", "u"},
                                {"pathOrInlineDv", UuidAsZ85(VectorFileId(root, vector->version))},
                                {"offset", vector->offset},
                                {"sizeInBytes", vector->bytes},
                                {"cardinality", vector->rows}};
  }
  return fields;
}

}  // namespace

ListedFile Listed(const DeltaState& delta, const Segment& segment) {
  const auto found = delta.vectors.find(segment.file);
  return {segment.file, segment.bytes, segment.rows,
          found == delta.vectors.end() ? std::nullopt : std::optional(found->second)};
}

Json ProtocolAction(const DeltaState& delta) {
  if (!delta.declares_vectors) return Action("protocol", {{"minReaderVersion", 1}, {"minWriterVersion", 2}});
  const Json features = Json::array({"deletionVectors"});
  return Action(
      "protocol",
      {{"minReaderVersion", 3}, {"minWriterVersion", 7}, {"readerFeatures", features}, {"writerFeatures", features}});
}

Json MetadataAction(const Publication& publication) {
  Json fields;
  fields["id"] = TableId(publication.table.root);
  fields["name"] = publication.table.name();
  fields["format"] = {{"provider", "parquet"}, {"options", Json::object()}};
  fields["schemaString"] = SchemaString(publication.table.definition->schema);
  fields["partitionColumns"] = Json::array();
  Json& configuration = fields["configuration"] = Json::object();
  if (publication.delta.declares_vectors) configuration["delta.enableDeletionVectors"] = "true";
  return Action("metaData", std::move(fields));
}

Json AddAction(const Publication& publication, const Segment& segment, bool data_change) {
  Json fields = FileFields(publication.table.root, Listed(publication.delta, segment), data_change);
  fields["modificationTime"] = EpochMs(segment.created);
  fields["stats"] = StatsString(segment, publication.table.definition->schema);
  return Action("add", std::move(fields));
}

Json RemoveAction(std::string_view root, const ListedFile& file, Instant time, bool data_change) {
  Json fields = FileFields(root, file, data_change);
  fields["deletionTimestamp"] = EpochMs(time);
  fields["extendedFileMetadata"] = true;
  return Action("remove", std::move(fields));
}

}  // namespace tamp::delta
