#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "common/columnar/json/arena.h"
#include "common/stream/stream.h"

namespace tamp::intake {

// Copies of a batch of records, kept until it is known what becomes of each. Their texts lie in an Arena.
class HeldRecords {
 public:
  void Add(const stream::Record& record) {
    stream::Record& held = records_.emplace_back(record);
    held.key = Copy(record.key);
    held.value = Copy(record.value);
    bytes_ += sizeof(record) + record.headers.size_bytes();
    if (record.headers.empty()) return;
    std::vector<stream::Header>& headers = headers_.emplace_back();
    headers.reserve(record.headers.size());
    for (const stream::Header& header : record.headers) {
      headers.push_back({arena_.Copy(header.name), Copy(header.value)});
      bytes_ += header.name.size();
    }
    held.headers = headers;
  }

  void Clear() {
    records_.clear();
    headers_.clear();
    arena_.Clear();
    bytes_ = 0;
  }

  std::span<const stream::Record> records() const { return records_; }
  int64_t bytes() const { return static_cast<int64_t>(bytes_); }

 private:
  std::optional<std::string_view> Copy(std::optional<std::string_view> text) {
    if (!text) return text;
    bytes_ += text->size();
    return arena_.Copy(*text);
  }

  std::vector<stream::Record> records_;
  std::deque<std::vector<stream::Header>> headers_;
  json::Arena arena_;
  size_t bytes_ = 0;
};

}  // namespace tamp::intake
