#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/stream/stream.h"
#include "plugins/stream_join/side.h"

namespace tamp::stream_join {

// The bytes of the store and the changelog, as docs/joins.md gives them. They are permanent.

enum class ListFormat : uint8_t { kPlain, kHeaders };

struct Element {
  std::string headers;  // As EncodeHeaders writes them. Empty for none.
  Side side = Side::kLeft;
  std::string value;

  bool operator==(const Element&) const = default;
};
using List = std::vector<Element>;

// PLAIN leaves the headers out, and reads each element with none.
std::string EncodeList(const List& list, ListFormat format);
Result<List> DecodeList(std::string_view bytes, ListFormat format);

// What goes beside a PLAIN list in the changelog: the elements' headers, each after its size. Nothing if none has any.
std::optional<std::string> HeaderSections(const List& list);
Result<List> DecodeChange(std::string_view plain_list, std::optional<std::string_view> header_sections);

std::string EncodeHeaders(std::span<const stream::Header> headers);
// The views that it adds point into `bytes`.
Status DecodeHeaders(std::string_view bytes, std::vector<stream::Header>& headers);

// A list holds the records of one side that share a timestamp and a key. Encoded keys sort in that order.
struct ListKey {
  Side side = Side::kLeft;
  int64_t time = 0;
  std::string_view record_key;
};
std::string EncodeKey(const ListKey& key);
Result<ListKey> DecodeKey(std::string_view bytes);

// An element's value.
struct WaitingValue {
  bool matched = false;
  int64_t offset = 0;
  int64_t clock = 0;  // Its own topic's, as of this record.
  std::string_view payload;
};
std::string EncodeValue(const WaitingValue& value);
Result<WaitingValue> DecodeValue(std::string_view bytes);
void MarkMatched(Element& element);

// Of all the lists in a store, whatever their order and their headers.
struct Contents {
  int64_t lists = 0;
  int64_t records = 0;
  uint64_t checksum = 0;

  static Contents Of(std::string_view key, const List& list);
  Contents& operator+=(const Contents& other);
  Contents& operator-=(const Contents& other);
  bool operator==(const Contents&) const = default;
};

}  // namespace tamp::stream_join
