#include "common/keys/index_format.h"

#include <algorithm>

#include "common/base/checksum.h"
#include "common/columnar/row_order.h"

namespace tamp::keys {
namespace {

void AppendBigEndian(uint64_t value, int bytes, std::string& key) {
  while (bytes-- > 0) key.push_back(static_cast<char>(value >> (8 * bytes)));
}

std::string PrefixOf(Space space, uint32_t partition) {
  std::string key;
  AppendPrefix(space, static_cast<int32_t>(partition), key);
  return key;
}

}  // namespace

void AppendPrefix(Space space, int32_t partition, std::string& key) {
  key.push_back(static_cast<char>(space));
  AppendBigEndian(static_cast<uint32_t>(partition), 4, key);
}

KeyRange RangeOf(Space space) { return {PrefixOf(space, 0), PrefixOf(space, UINT32_MAX)}; }

KeyRange RangeOf(Space space, int32_t partition) {
  return {PrefixOf(space, partition), PrefixOf(space, static_cast<uint32_t>(partition) + 1)};
}

std::string KeyOf(const Tombstone& tombstone) {
  std::string key = PrefixOf(Space::kTombstones, tombstone.partition);
  AppendBigEndian(OrderedCode(tombstone.value), 8, key);
  AppendBigEndian(tombstone.row_id, 8, key);
  return key;
}

int64_t RowIdOfTombstone(std::string_view key) {
  int64_t id = 0;
  for (const char byte : key.substr(kPrefixBytes + 8)) id = id << 8 | static_cast<uint8_t>(byte);
  return id;
}

std::string MarkerKey(int32_t partition) { return PrefixOf(Space::kMarkers, partition); }

std::string EncodeMarker(const Marker& marker) {
  std::string bytes;
  AppendCell(marker.load.attempt_id, bytes);
  AppendInteger(marker.load.next_row_id, bytes);
  AppendInteger(marker.fingerprint, bytes);
  AppendInteger(marker.entries, bytes);
  AppendReal(marker.unexpired_from, DataType::kDouble, bytes);
  return bytes;
}

std::optional<Marker> DecodeMarker(std::string_view bytes) {
  if (bytes.empty()) return std::nullopt;
  Marker marker;
  marker.load.attempt_id = *TakeCell(bytes);
  marker.load.next_row_id = static_cast<int64_t>(IntegerOf(*TakeCell(bytes)));
  marker.fingerprint = static_cast<uint64_t>(IntegerOf(*TakeCell(bytes)));
  marker.entries = static_cast<int64_t>(IntegerOf(*TakeCell(bytes)));
  marker.unexpired_from = RealOf(*TakeCell(bytes));
  return marker;
}

std::vector<std::string> IndexedColumns(const TableDefinition& table, const Rules& rules) {
  std::vector<std::string> columns = table.schema.primary_key;
  for (const FieldSpec& field : rules.fields()) columns.push_back(field.name);
  return columns;
}

uint64_t Fingerprint(const TableDefinition& table, const Rules& rules) {
  std::string parts;
  AppendCell(table.KeyScheme(), parts);
  for (const FieldSpec& field : rules.fields()) {
    AppendCell(field.name, parts);
    AppendCell(fmt::format("{} {} {} {} {}", DataTypeName(field.type), field.multi_value, field.precision, field.scale,
                           table.config.upsert && table.config.upsert->Compares(field.name)),
               parts);
    AppendCell(table.FillValue(field), parts);
  }
  return Checksum(parts);
}

bool CanCatchUp(const Marker& marker, const PartitionKeys& keys, uint64_t fingerprint, int64_t stale_allowance) {
  constexpr int64_t kMostEntriesPerValidRow = 4;
  const bool in_history = std::ranges::count(keys.loads, marker.load) > 0;
  const int64_t valid = keys.stored.size() - keys.superseded.size();
  return in_history && marker.fingerprint == fingerprint &&
         marker.entries <= kMostEntriesPerValidRow * valid + stale_allowance;
}

}  // namespace tamp::keys
