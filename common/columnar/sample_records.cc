#include "common/columnar/sample_records.h"

#include <functional>

#include "common/columnar/avro/container.h"
#include "common/columnar/avro/datum.h"
#include "common/columnar/json/object_reader.h"

namespace tamp {
namespace {

// `next` sets a record's text, or gives false at the end.
Result<RecordSample> GatherSample(int64_t most_records, const std::function<Result<bool>(std::string&)>& next) {
  constexpr size_t kMostBytes = size_t{32} << 20;
  RecordSample sample;
  for (size_t bytes = 0; std::ssize(sample.records) < most_records && bytes < kMostBytes;) {
    std::string text;
    TAMP_ASSIGN(const bool found, next(text));
    sample.whole = !found;
    if (!found) break;
    bytes += sizeof(std::string) + text.size();
    sample.records.push_back(std::move(text));
  }
  return sample;
}

Result<RecordSample> SampleJsonFile(const InputContent& content, int64_t most_records) {
  TAMP_ASSIGN(auto stream, csv::TextStream::Open(content.file, content.text.encoding));
  json::ObjectReader reader(std::move(stream));
  json::Arena arena;
  json::FileObject object;
  return GatherSample(most_records, [&](std::string& text) -> Result<bool> {
    arena.Clear();
    TAMP_ASSIGN(const bool found, reader.Next(arena, object));
    if (!found) return false;
    if (object.problem) return Invalid("line {}: {}", object.line, *object.problem);
    text = object.text;
    return true;
  });
}

Result<RecordSample> SampleAvroFile(const InputContent& content, int64_t most_records) {
  TAMP_ASSIGN(const auto container, avro::Container::Open(content.file, content.logical_types));
  const avro::Type& record = container->record_type();
  const auto next = [&](std::string& text) -> Result<bool> {
    TAMP_ASSIGN(const bool found, container->Next());
    if (found) TAMP_TRY(avro::TakeJson(record, container->bytes(), text).In(container->place()));
    return found;
  };
  TAMP_ASSIGN(RecordSample sample, GatherSample(most_records, next));
  for (size_t i = 0; i < record.parts.size(); ++i) {
    sample.declared.push_back(avro::ColumnFor(record.names[i], *record.parts[i]));
  }
  return sample;
}

}  // namespace

Result<RecordSample> SampleRecords(const InputContent& content, int64_t most_records) {
  if (content.format == InputFormat::kJson) return SampleJsonFile(content, most_records);
  if (content.format == InputFormat::kAvro) return SampleAvroFile(content, most_records);
  return Invalid("it is neither JSON nor Avro");
}

Result<RecordSample> SampleRecords(const InputFile& input, int64_t most_records) {
  TAMP_ASSIGN(const InputContent content, OpenContent(input));
  return SampleRecords(content, most_records);
}

}  // namespace tamp
