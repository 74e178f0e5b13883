#include "plugins/stream_join/list_format.h"

#include <algorithm>

#include "common/base/checksum.h"
#include "plugins/stream_join/bytes.h"

namespace tamp::stream_join {
namespace {

constexpr uint8_t kListVersion = 1;
constexpr uint8_t kMatchedFlag = 1;

Result<Side> SideOf(uint8_t byte) {
  if (byte > static_cast<uint8_t>(Side::kLeft)) return Corrupt("{} stands for neither side", byte);
  return static_cast<Side>(byte);
}

Result<Element> DecodeElement(std::string_view bytes, ListFormat format) {
  ByteReader reader(bytes);
  Element element;
  if (format == ListFormat::kHeaders) element.headers = reader.Sized();
  TAMP_ASSIGN(element.side, SideOf(reader.Byte()));
  element.value = reader.Rest();
  if (!reader.ok()) return Corrupt("an element ends early");
  return element;
}

}  // namespace

std::string EncodeList(const List& list, ListFormat format) {
  std::string bytes(1, kListVersion);
  PutVarint(list.size(), bytes);
  std::string start;
  for (const Element& element : list) {
    start.clear();
    if (format == ListFormat::kHeaders) PutSized(element.headers, start);
    start += static_cast<char>(element.side);
    PutVarint(start.size() + element.value.size(), bytes);
    bytes.append(start).append(element.value);
  }
  return bytes;
}

Result<List> DecodeList(std::string_view bytes, ListFormat format) {
  ByteReader reader(bytes);
  const uint8_t version = reader.Byte();
  if (version > kListVersion) return NewerFormat("a list has format {}, which is from a later release", version);
  List list;
  for (uint64_t left = reader.Varint(); left > 0; --left) {
    TAMP_ASSIGN(list.emplace_back(), DecodeElement(reader.Sized(), format));
  }
  if (version == 0 || !reader.ok() || !reader.done()) return Corrupt("a list is damaged");
  return list;
}

std::optional<std::string> HeaderSections(const List& list) {
  if (std::ranges::all_of(list, [](const Element& element) { return element.headers.empty(); })) return std::nullopt;
  std::string bytes;
  for (const Element& element : list) PutSized(element.headers, bytes);
  return bytes;
}

Result<List> DecodeChange(std::string_view plain_list, std::optional<std::string_view> header_sections) {
  TAMP_ASSIGN(List list, DecodeList(plain_list, ListFormat::kPlain));
  if (!header_sections) return list;
  ByteReader reader(*header_sections);
  for (Element& element : list) element.headers = reader.Sized();
  if (!reader.ok() || !reader.done()) return Corrupt("the header sections are not those of {} element(s)", list.size());
  return list;
}

std::string EncodeHeaders(std::span<const stream::Header> headers) {
  std::string bytes;
  for (const auto& [name, value] : headers) {
    PutSized(name, bytes);
    PutVarint(value ? value->size() + 1 : 0, bytes);
    bytes += value.value_or("");
  }
  return bytes;
}

Status DecodeHeaders(std::string_view bytes, std::vector<stream::Header>& headers) {
  ByteReader reader(bytes);
  while (!reader.done()) {
    stream::Header& header = headers.emplace_back(stream::Header{reader.Sized()});
    if (const uint64_t size = reader.Varint(); size > 0) header.value = reader.Take(size - 1);
  }
  return reader.ok() ? Status() : Corrupt("an element's headers end early");
}

std::string EncodeKey(const ListKey& key) {
  std::string bytes(1, static_cast<char>(key.side));
  PutBigEndian(key.time, bytes);
  return bytes.append(key.record_key);
}

Result<ListKey> DecodeKey(std::string_view bytes) {
  ByteReader reader(bytes);
  TAMP_ASSIGN(const Side side, SideOf(reader.Byte()));
  const ListKey key{side, static_cast<int64_t>(reader.BigEndian()), reader.Rest()};
  if (!reader.ok() || key.time < 0) return Corrupt("a list's key is damaged");
  return key;
}

std::string EncodeValue(const WaitingValue& value) {
  std::string bytes(1, static_cast<char>(value.matched ? kMatchedFlag : 0));
  PutVarint(value.offset, bytes);
  PutVarint(value.clock, bytes);
  return bytes.append(value.payload);
}

Result<WaitingValue> DecodeValue(std::string_view bytes) {
  ByteReader reader(bytes);
  const WaitingValue value{(reader.Byte() & kMatchedFlag) != 0, static_cast<int64_t>(reader.Varint()),
                           static_cast<int64_t>(reader.Varint()), reader.Rest()};
  if (!reader.ok()) return Corrupt("an element's value ends early");
  return value;
}

void MarkMatched(Element& element) { element.value.front() |= kMatchedFlag; }

Contents Contents::Of(std::string_view key, const List& list) {
  if (list.empty()) return {};
  return {1, std::ssize(list), Checksum(EncodeList(list, ListFormat::kPlain).append(key))};
}

Contents& Contents::operator+=(const Contents& other) {
  return *this = {lists + other.lists, records + other.records, checksum + other.checksum};
}

Contents& Contents::operator-=(const Contents& other) {
  return *this = {lists - other.lists, records - other.records, checksum - other.checksum};
}

}  // namespace tamp::stream_join
