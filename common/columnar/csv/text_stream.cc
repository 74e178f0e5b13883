#include "common/columnar/csv/text_stream.h"

#include <algorithm>
#include <bit>
#include <cerrno>

#include "common/base/text.h"
#include "common/columnar/value_text.h"

namespace tamp::csv {
namespace {

using namespace std::string_view_literals;

constexpr int64_t kPieceBytes = int64_t{256} << 10;
constexpr std::string_view kUtf8 = "UTF-8";
constexpr std::string_view kWestern = "WINDOWS-1252";
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

Result<std::string> ReadPiece(const FileReader& file, int64_t offset, int64_t size) {
  std::string bytes(std::min(size, file.size() - offset), '\0');
  TAMP_TRY(file.ReadAt(offset, bytes));
  return bytes;
}

// By a byte-order mark, or by the zero bytes that ASCII characters have in UTF-16.
std::optional<std::string_view> UnicodeEncoding(std::string_view head) {
  if (head.starts_with(kByteOrderMark)) return kUtf8;
  if (head.starts_with("\xff\xfe\0\0"sv)) return "UTF-32LE";
  if (head.starts_with("\0\0\xfe\xff"sv)) return "UTF-32BE";
  if (head.starts_with("\xff\xfe")) return "UTF-16LE";
  if (head.starts_with("\xfe\xff")) return "UTF-16BE";
  if (head.size() < 4) return std::nullopt;
  if (head[0] != 0 && head[1] == 0 && head[2] != 0 && head[3] == 0) return "UTF-16LE";
  if (head[0] == 0 && head[1] != 0 && head[2] == 0 && head[3] != 0) return "UTF-16BE";
  return std::nullopt;
}

// Windows-1252 is assumed only for a file that has bytes past ASCII, none of which form a UTF-8 character, and all of
// which look like accents: other scripts put many in a row. Any other file is UTF-8, so that its bad rows are errors.
Result<bool> LooksWestern(const FileReader& file) {
  constexpr int64_t kLookAhead = 3;
  constexpr std::string_view kUnassigned = "\x81\x8d\x8f\x90\x9d";
  bool accents = false;
  for (int64_t offset = 0; offset < file.size(); offset += kPieceBytes) {
    TAMP_ASSIGN(const std::string piece, ReadPiece(file, offset, kPieceBytes + kLookAhead));
    if (IsAscii(piece)) continue;
    accents = true;
    for (size_t i = 0; i < std::min<size_t>(piece.size(), kPieceBytes); ++i) {
      const size_t length = std::countl_one(static_cast<unsigned char>(piece[i]));
      if (length == 0) continue;
      const std::string_view ahead = std::string_view(piece).substr(i, kLookAhead + 1);
      const bool long_run = ahead.size() > kLookAhead && std::ranges::all_of(ahead, [](char c) { return c & 0x80; });
      if (long_run || IsUtf8(ahead.substr(0, length)) || kUnassigned.find(piece[i]) != std::string_view::npos) {
        return false;
      }
    }
  }
  return accents;
}

}  // namespace

Result<std::unique_ptr<TextStream>> TextStream::Open(std::shared_ptr<FileReader> file,
                                                     const std::optional<std::string>& encoding) {
  TAMP_ASSIGN(const std::string head, ReadPiece(*file, 0, 4));
  auto stream = std::make_unique<TextStream>(std::move(file));
  if (encoding) {
    stream->encoding_ = ToUpper(*encoding);
  } else if (const std::optional<std::string_view> unicode = UnicodeEncoding(head)) {
    stream->encoding_ = *unicode;
  } else {
    TAMP_ASSIGN(stream->guessed_, LooksWestern(*stream->file_));
    stream->encoding_ = stream->guessed_ ? kWestern : kUtf8;
  }
  if (stream->encoding_ == kUtf8) return stream;
  // After a slash, iconv takes flags that make it skip what it cannot decode.
  const bool plain_name = !stream->encoding_.empty() && stream->encoding_.find('/') == std::string::npos;
  iconv_t decoder = plain_name ? iconv_open("UTF-8", stream->encoding_.c_str()) : nullptr;
  if (decoder == nullptr || reinterpret_cast<intptr_t>(decoder) == -1) {
    return Invalid("recordReader.prop.encoding: {} is not a known encoding", Quoted(stream->encoding_));
  }
  stream->decoder_ = decoder;
  return stream;
}

TextStream::~TextStream() {
  if (decoder_ != nullptr) iconv_close(decoder_);
}

Status TextStream::AppendNext(std::string& text) {
  const bool first = offset_ == 0;
  const size_t start = text.size();
  TAMP_ASSIGN(std::string bytes, ReadPiece(*file_, offset_, kPieceBytes));
  if (decoder_ != nullptr) {
    TAMP_TRY(Decode(bytes, text));
  } else {
    text += bytes;
    offset_ += std::ssize(bytes);
  }
  if (first && std::string_view(text).substr(start).starts_with(kByteOrderMark)) text.erase(start, 3);
  return {};
}

Status TextStream::Decode(std::string& bytes, std::string& text) {
  const bool last = offset_ + std::ssize(bytes) == file_->size();
  char* in = bytes.data();
  size_t in_left = bytes.size();
  size_t out_left = 4 * bytes.size() + 16;
  text.resize(text.size() + out_left);
  char* out = text.data() + text.size() - out_left;
  const bool stopped = iconv(decoder_, &in, &in_left, &out, &out_left) == static_cast<size_t>(-1);
  // A character that the piece cuts in two is read again with the next piece.
  const bool failed = stopped && (errno == EILSEQ || (errno == EINVAL && last) || in_left == bytes.size());
  if (last && !stopped) iconv(decoder_, nullptr, nullptr, &out, &out_left);
  text.resize(text.size() - out_left);
  offset_ += static_cast<int64_t>(bytes.size() - in_left);
  if (!failed) return {};
  return Invalid("byte {} is not valid {}: the file is cut short, or recordReader.prop.encoding must name its encoding",
                 offset_, Printable(encoding_));
}

}  // namespace tamp::csv
