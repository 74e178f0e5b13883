#include "common/columnar/input_format.h"

#include <algorithm>
#include <array>

#include "common/columnar/avro/container.h"
#include "common/columnar/decompressed_file.h"
#include "common/columnar/folder_columns.h"

namespace tamp {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kLogicalTypesOption = "recordReader.prop.enableLogicalTypes";
constexpr int64_t kFormatHeadBytes = 1024;

struct OtherFormat {
  std::string_view name;
  std::string_view magic;
  std::string_view extension;
  size_t magic_offset = 0;
};

// A file's bytes are trusted over its name, so an extension is listed only where there is no sure magic number.
constexpr std::array<OtherFormat, 13> kOtherFormats{{
    {"ORC", "", ".orc"},
    {"Arrow IPC", "ARROW1\0\0"sv, ""},
    {"bzip2", "", ".bz2"},
    {"xz", "\xfd\x37zXZ", ""},
    {"LZ4", "\x04\x22\x4d\x18", ""},
    {"Snappy", "\xff\x06\0\0sNaPpY"sv, ""},
    {"tar", "ustar\0"sv, "", 257},
    {"tar", "ustar  \0"sv, "", 257},
    {"ZIP or Excel", "PK\x03\x04", ""},
    {"Excel", "\xd0\xcf\x11\xe0", ""},
    {"PDF", "%PDF-", ""},
    {"SQLite", "SQLite format 3\0"sv, ""},
    {"XML", "<?xml", ".xml"},
}};

// As an extension or as `inputFormat`.
std::optional<InputFormat> FormatCalled(std::string_view word) {
  if (word == "parquet" || word == "parq" || word == "pq") return InputFormat::kParquet;
  if (word == "csv" || word == "tsv") return InputFormat::kCsv;
  if (word == "json" || word == "jsonl" || word == "ndjson") return InputFormat::kJson;
  if (word == "avro" || word == "gzipped_avro") return InputFormat::kAvro;
  return std::nullopt;
}

std::string_view FileOfFormat(InputFormat format) {
  constexpr std::array<std::string_view, 4> kNames{"a Parquet file", "a CSV file", "a JSON file", "an Avro file"};
  return kNames[static_cast<size_t>(format)];
}

Result<std::string> ReadPart(const FileReader& file, int64_t offset, int64_t size) {
  std::string bytes(std::min(size, file.size() - offset), '\0');
  TAMP_TRY(file.ReadAt(offset, bytes));
  return bytes;
}

// In any Unicode encoding: byte-order marks and the zero bytes of wide characters are passed over like spaces.
bool StartsLikeJson(std::string head) {
  std::erase_if(head, [](char c) { return " \t\r\n\0\xef\xbb\xbf\xfe\xff"sv.find(c) != std::string_view::npos; });
  return head.starts_with("{\"") || head.starts_with("[{\"") || head.starts_with("{}{") || head.starts_with("[{}") ||
         head == "[]";
}

std::optional<InputFormat> FormatOfBytes(const std::string& head) {
  // After the magic number comes a page header or a footer, and never a letter or a separator.
  if (head.starts_with("PAR1") && (head.size() == 4 || (head[4] > '\r' && head[4] < ' '))) return InputFormat::kParquet;
  if (head.starts_with(avro::kMagic)) return InputFormat::kAvro;
  return StartsLikeJson(head) ? std::optional(InputFormat::kJson) : std::nullopt;
}

// In lower case, with its dot, and from before that of an archive.
std::string ContentExtension(std::string_view file_name) {
  std::string name = ToLower(file_name);
  for (const std::string_view archive : {".gz", ".gzip", ".zst", ".zstd"}) {
    if (name.ends_with(archive)) name.resize(name.size() - archive.size());
  }
  return name.substr(std::min(name.rfind('.'), name.size()));
}

Status RefuseOtherFormats(std::string_view head, std::string_view extension) {
  if (IsCompressed(head)) return Invalid("it is compressed twice: decompress it once");
  for (const OtherFormat& other : kOtherFormats) {
    const std::string_view marked = head.substr(std::min(other.magic_offset, head.size()));
    if ((!other.magic.empty() && marked.starts_with(other.magic)) ||
        (!extension.empty() && extension == other.extension)) {
      return Invalid(
          "it is in the {} format, which is not supported: use Parquet or Avro, or CSV or JSON that is plain or in "
          "gzip "
          "or Zstandard",
          other.name);
    }
  }
  return {};
}

Result<InputFormat> DetectFormat(const FileReader& file, std::string_view name, const std::string& stated) {
  const std::string extension = stated.empty() ? ContentExtension(name) : "";
  const std::optional<InputFormat> called = FormatCalled(extension.empty() ? stated : extension.substr(1));
  // JSON Lines has no header, so that is how it holds no rows.
  if (file.size() == 0 && called == InputFormat::kJson) return *called;
  if (file.size() == 0) return Invalid("the file is empty");

  TAMP_ASSIGN(const std::string head, ReadPart(file, 0, kFormatHeadBytes));
  if (const std::optional<InputFormat> seen = FormatOfBytes(head)) {
    if (stated.empty() || seen == called) return *seen;
    return Invalid("it is {}, but inputFormat says {}", FileOfFormat(*seen), stated);
  }
  if (called == InputFormat::kParquet) return *called;
  TAMP_TRY(RefuseOtherFormats(head, extension));
  if (stated.empty() && (head.starts_with("PAR1") || head.starts_with("PARE"))) {
    TAMP_ASSIGN(const std::string tail, ReadPart(file, file.size() - 4, 4));
    if (head.starts_with(tail)) return InputFormat::kParquet;
  }
  return called.value_or(InputFormat::kCsv);
}

// Empty if none is.
Result<std::string> StatedFormat(const StringMap& options) {
  std::string stated = ToLower(Trim(Lookup(options, "inputFormat").value_or("")));
  if (stated.empty() || FormatCalled(stated)) return stated;
  return Invalid("the inputFormat {} is not supported: use parquet, csv, json or avro", Quoted(stated));
}

Status ReadContentOptions(StringMap options, InputContent& content) {
  if (const std::optional<std::string> text = Lookup(options, kLogicalTypesOption)) {
    const std::optional<bool> enabled = ParseBoolean(Trim(*text));
    if (!enabled) return Invalid("{}: {} is neither true nor false", kLogicalTypesOption, Quoted(*text));
    content.logical_types = *enabled;
  }
  for (const std::string_view key : {kLogicalTypesOption, kFolderColumnsOption}) options.erase(std::string(key));
  TAMP_ASSIGN(content.text, csv::ParseOptions(options));
  return {};
}

}  // namespace

Status CheckReaderOptions(const StringMap& options) {
  TAMP_TRY(StatedFormat(options));
  InputContent content;
  return ReadContentOptions(options, content);
}

Result<InputContent> OpenContent(const InputFile& input) {
  TAMP_ASSIGN(const std::string stated, StatedFormat(input.options));
  InputContent content;
  TAMP_TRY(ReadContentOptions(input.options, content));
  TAMP_ASSIGN(content.file, Decompressed(input.file, input.room.cancelled));
  TAMP_ASSIGN(content.format, DetectFormat(*content.file, input.name, stated));
  if (content.format == InputFormat::kParquet && content.file != input.file) {
    return Invalid("Parquet cannot be read from inside gzip or Zstandard: decompress the file");
  }
  return content;
}

Result<bool> MayBeCompressed(const FileReader& file) {
  TAMP_ASSIGN(const std::string head, ReadPart(file, 0, 4));
  return IsCompressed(head) || head == avro::kMagic;
}

}  // namespace tamp
