#include "common/columnar/input_format.h"

#include <algorithm>
#include <array>

namespace tamp {
namespace {

using namespace std::string_view_literals;

struct OtherFormat {
  std::string_view name;
  std::string_view magic;
  std::string_view extension;
};

// A file's bytes are trusted over its name, so an extension is listed only where there is no sure magic number.
constexpr std::array<OtherFormat, 17> kOtherFormats{{
    {"Avro", "Obj\x01", ".avro"},
    {"ORC", "", ".orc"},
    {"Arrow IPC", "ARROW1\0\0"sv, ""},
    {"gzip", "\x1f\x8b", ""},
    {"Zstandard", "\x28\xb5\x2f\xfd", ""},
    {"bzip2", "", ".bz2"},
    {"xz", "\xfd\x37zXZ", ""},
    {"ZIP or Excel", "PK\x03\x04", ""},
    {"Excel", "\xd0\xcf\x11\xe0", ""},
    {"PDF", "%PDF-", ""},
    {"SQLite", "SQLite format 3\0"sv, ""},
    {"XML", "<?xml", ".xml"},
    {"JSON", "{\"", ".json"},
    {"JSON", "[{\"", ""},
    {"JSON", "{\n", ""},
    {"JSON Lines", "", ".jsonl"},
    {"JSON Lines", "", ".ndjson"},
}};

Result<std::string> ReadPart(const FileReader& file, int64_t offset, int64_t size) {
  std::string bytes(std::min(size, file.size() - offset), '\0');
  TAMP_TRY(file.ReadAt(offset, bytes));
  return bytes;
}

}  // namespace

Result<InputFormat> DetectFormat(const InputFile& input) {
  const std::string stated = ToLower(Trim(Lookup(input.options, "inputFormat").value_or("")));
  if (!stated.empty() && stated != "csv" && stated != "parquet") {
    return Invalid("the inputFormat {} is not supported: use csv or parquet", Quoted(stated));
  }
  if (input.file->size() == 0) return Invalid("the file is empty");
  if (stated == "parquet") return InputFormat::kParquet;

  TAMP_ASSIGN(const std::string head, ReadPart(*input.file, 0, 16));
  const std::string name = ToLower(input.name);
  const bool named_parquet = name.ends_with(".parquet") || name.ends_with(".parq") || name.ends_with(".pq");
  // After the magic number comes a page header or a footer, and never a letter or a separator.
  const bool parquet_bytes = head.starts_with("PAR1") && (head.size() == 4 || (head[4] > '\r' && head[4] < ' '));
  if (parquet_bytes && stated == "csv") return Invalid("it is a Parquet file, but inputFormat says csv");
  if (parquet_bytes || (stated.empty() && named_parquet)) return InputFormat::kParquet;
  for (const OtherFormat& other : kOtherFormats) {
    if ((!other.magic.empty() && head.starts_with(other.magic)) ||
        (stated.empty() && !other.extension.empty() && name.ends_with(other.extension))) {
      return Invalid("it is in the {} format, which is not supported: use Parquet or uncompressed CSV", other.name);
    }
  }
  TAMP_ASSIGN(const std::string tail, ReadPart(*input.file, std::max<int64_t>(0, input.file->size() - 4), 4));
  const bool framed = (tail == "PAR1" || tail == "PARE") && head.starts_with(tail);
  return framed && stated.empty() ? InputFormat::kParquet : InputFormat::kCsv;
}

}  // namespace tamp
