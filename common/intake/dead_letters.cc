#include "common/intake/dead_letters.h"

#include "common/columnar/value_text.h"

namespace tamp::intake {
namespace {

constexpr int kFormatVersion = 1;
constexpr size_t kBufferBytes = size_t{256} << 10;

}  // namespace

DeadLetters::DeadLetters(const WorkOrder& order, const StreamRead& read, DeepStore& store)
    : order_(order), read_(read), store_(store) {}

Status DeadLetters::Add(const stream::Record& record, std::string_view cause) {
  if (count_++ == 0) {
    file_ = fmt::format("_tamp/dead-letters/{}__{}__{}__{}.jsonl", FileNamePart(read_.topic), read_.partition,
                        record.offset, order_.attempt_id);
    TAMP_ASSIGN(writer_, store_.Create(order_.PathOf(file_)));
  }
  lines_ += fmt::format(R"({{"formatVersion":{},)", kFormatVersion);
  AppendBytes("topic", read_.topic);
  lines_ += fmt::format(R"(,"partition":{},"offset":{},"timestamp":{},)", read_.partition, record.offset,
                        record.time ? std::to_string(EpochMs(*record.time)) : "null");
  AppendBytes("key", record.key);
  lines_ += R"(,"headers":[)";
  for (const stream::Header& header : record.headers) {
    lines_ += &header == record.headers.data() ? "{" : ",{";
    AppendBytes("name", header.name);
    lines_ += ',';
    AppendBytes("value", header.value);
    lines_ += '}';
  }
  lines_ += "],";
  AppendBytes("value", record.value);
  lines_ += ',';
  AppendBytes("cause", cause);
  lines_ += "}\n";
  return lines_.size() >= kBufferBytes ? Flush() : Status();
}

// A JSON string holds only UTF-8. Other bytes go in hexadecimal, under another name.
void DeadLetters::AppendBytes(std::string_view name, std::optional<std::string_view> bytes) {
  if (!bytes) {
    lines_ += fmt::format(R"("{}":null)", name);
  } else if (IsUtf8(*bytes)) {
    lines_ += fmt::format(R"("{}":)", name);
    AppendJsonString(*bytes, lines_);
  } else {
    lines_.append(fmt::format(R"("{}Hex":")", name)).append(Hex(*bytes)) += '"';
  }
}

Status DeadLetters::Flush() { return writer_->Append(std::exchange(lines_, {})); }

Status DeadLetters::Finish() {
  if (!writer_) return {};
  TAMP_TRY(Flush());
  return writer_->Finish().status();
}

}  // namespace tamp::intake
