#include "common/http/multipart.h"

#include <algorithm>
#include <cstring>

namespace tamp::http {
namespace {

constexpr size_t kWindowBytes = size_t{128} << 10;
constexpr size_t kMaxPartHeaderBytes = size_t{16} << 10;
constexpr size_t kMaxBoundaryBytes = 200;
constexpr size_t kMaxPaddingBytes = 256;
constexpr size_t kNone = std::string_view::npos;

// Consumes `"..."`. A backslash escapes only a quote or itself, since some senders leave those of a path as they are.
std::string TakeQuoted(std::string_view& text) {
  std::string value;
  size_t i = 1;
  for (; i < text.size() && text[i] != '"'; ++i) {
    if (text[i] == '\\' && i + 1 < text.size() && (text[i + 1] == '"' || text[i + 1] == '\\')) ++i;
    value += text[i];
  }
  text.remove_prefix(std::min(i + 1, text.size()));
  return value;
}

// The parameters of a header such as `form-data; name="file"`, with their names in lower case.
StringMap Parameters(std::string_view header) {
  StringMap parameters;
  for (size_t start = header.find(';'); start != kNone; start = header.find(';')) {
    header.remove_prefix(start + 1);
    const size_t equals = header.find_first_of("=;");
    if (equals == kNone || header[equals] == ';') continue;
    const std::string name = ToLower(Trim(header.substr(0, equals)));
    header = Trim(header.substr(equals + 1));
    parameters[name] = header.starts_with('"') ? TakeQuoted(header) : Trim(header.substr(0, header.find(';')));
  }
  return parameters;
}

std::optional<std::string> FileNameIn(const StringMap& disposition) {
  // The extended form reads charset'language'escaped-name.
  const std::vector<std::string> extended = Split(Lookup(disposition, "filename*").value_or(""), '\'');
  std::optional<std::string> name = extended.size() == 3 ? PercentDecode(extended[2]) : std::nullopt;
  return name ? name : Lookup(disposition, "filename");
}

class WholeBody : public Upload {
 public:
  WholeBody(ByteSource& body, std::string file_name) : body_(body), file_name_(std::move(file_name)) {}

  Result<size_t> Read(std::span<char> into) override { return body_.Read(into); }
  std::optional<uint64_t> size() const override { return body_.size(); }
  const std::string& file_name() const override { return file_name_; }

 private:
  ByteSource& body_;
  std::string file_name_;
};

// Walks the parts of a multipart body through a window of fixed size. It starts inside the preamble.
class PartReader {
 public:
  PartReader(ByteSource& body, const std::string& boundary)
      : body_(body), delimiter_("\r\n--" + boundary), window_(kWindowBytes) {
    // The first boundary may open the body. A line break before it lets it be found like the others.
    window_[end_++] = '\r';
    window_[end_++] = '\n';
  }

  // The next bytes of the current part, valid until the next call. Empty at the end of the part.
  Result<std::string_view> Take(size_t max_bytes) {
    while (content_ == 0) {
      const Ahead ahead = LookAhead();
      if (ahead == Ahead::kBoundary) return std::string_view();
      if (ahead == Ahead::kUndecided) TAMP_TRY(Fill());
    }
    const std::string_view taken = unread().substr(0, std::min(content_, max_bytes));
    begin_ += taken.size();
    content_ -= taken.size();
    return taken;
  }

  // Passes over the rest of this part and returns the headers of the next. Nothing once the whole body has been read.
  Result<std::optional<StringMap>> NextPart() {
    for (bool more = true; more;) {
      TAMP_ASSIGN(const std::string_view skipped, Take(kWindowBytes));
      more = !skipped.empty();
    }
    begin_ += delimiter_.size();
    if (unread().starts_with("--")) {
      TAMP_TRY(SkipEpilogue());
      return std::optional<StringMap>();
    }
    TAMP_ASSIGN(StringMap headers, ReadHeaders());
    return std::optional(std::move(headers));
  }

 private:
  enum class Ahead : uint8_t { kContent, kBoundary, kUndecided };

  std::string_view unread() const { return {window_.data() + begin_, end_ - begin_}; }

  // What follows a delimiter decides whether it is a boundary, or content that merely starts like one.
  static Ahead Classify(std::string_view after) {
    if (after.starts_with("--")) return Ahead::kBoundary;
    const size_t padding = std::min(after.find_first_not_of(" \t"), after.size());
    if (padding > kMaxPaddingBytes) return Ahead::kContent;
    if (after.size() < padding + 2) return Ahead::kUndecided;
    return after.substr(padding).starts_with("\r\n") ? Ahead::kBoundary : Ahead::kContent;
  }

  // Sets `content_` to the number of unread bytes that surely belong to the current part.
  Ahead LookAhead() {
    const std::string_view text = unread();
    const void* found = memmem(text.data(), text.size(), delimiter_.data(), delimiter_.size());
    if (found == text.data()) {
      const Ahead ahead = Classify(text.substr(delimiter_.size()));
      if (ahead == Ahead::kContent) content_ = 1;
      return ahead;
    }
    content_ = found != nullptr ? static_cast<size_t>(static_cast<const char*>(found) - text.data())
                                : text.size() - std::min(text.size(), delimiter_.size() - 1);
    return content_ > 0 ? Ahead::kContent : Ahead::kUndecided;
  }

  Status Fill() {
    std::memmove(window_.data(), window_.data() + begin_, end_ - begin_);
    end_ -= begin_;
    begin_ = 0;
    TAMP_ASSIGN(const size_t count, body_.Read(std::span(window_).subspan(end_)));
    if (count == 0) return Invalid("the multipart body ends before its closing boundary");
    end_ += count;
    return {};
  }

  // Starts at the end of a boundary's line.
  Result<StringMap> ReadHeaders() {
    size_t end = kNone;
    while ((end = unread().substr(0, kMaxPartHeaderBytes).find("\r\n\r\n")) == kNone) {
      if (unread().size() >= kMaxPartHeaderBytes) {
        return Invalid("the headers of a multipart part are larger than {}", FormatSize(kMaxPartHeaderBytes));
      }
      TAMP_TRY(Fill());
    }
    StringMap headers;
    for (const std::string& line : Split(unread().substr(0, end), '\n')) {
      const size_t colon = line.find(':');
      if (colon != kNone) headers[ToLower(Trim(line.substr(0, colon)))] = Trim(line.substr(colon + 1));
    }
    begin_ += end + 4;
    return headers;
  }

  Status SkipEpilogue() {
    begin_ = end_ = 0;
    while (true) {
      TAMP_ASSIGN(const size_t count, body_.Read(window_));
      if (count == 0) return {};
    }
  }

  ByteSource& body_;
  const std::string delimiter_;
  std::vector<char> window_;
  size_t begin_ = 0;
  size_t end_ = 0;
  size_t content_ = 0;
};

// Moves on to the next part that is a file, and returns its name.
Result<std::optional<std::string>> NextFile(PartReader& parts) {
  while (true) {
    TAMP_ASSIGN(const std::optional<StringMap> headers, parts.NextPart());
    if (!headers) return std::optional<std::string>();
    const StringMap disposition = Parameters(Lookup(*headers, "content-disposition").value_or(""));
    const std::optional<std::string> name = FileNameIn(disposition);
    if (!name && Lookup(disposition, "name") != "file") continue;
    const std::string encoding = ToLower(Lookup(*headers, "content-transfer-encoding").value_or("binary"));
    if (encoding != "binary" && encoding != "8bit" && encoding != "7bit") {
      return Invalid("Content-Transfer-Encoding {} is not supported: send the file as it is", Quoted(encoding));
    }
    return std::optional(name.value_or(""));
  }
}

class FilePart : public Upload {
 public:
  FilePart(PartReader parts, std::string file_name) : parts_(std::move(parts)), file_name_(std::move(file_name)) {}

  Result<size_t> Read(std::span<char> into) override {
    if (!ending_ && !into.empty()) {
      const Result<std::string_view> bytes = parts_.Take(into.size());
      if (bytes.ok() && !bytes->empty()) return bytes->copy(into.data(), into.size());
      ending_ = bytes.ok() ? CheckRest() : bytes.status();
    }
    if (ending_ && !ending_->ok()) return *ending_;
    return size_t{0};
  }

  const std::string& file_name() const override { return file_name_; }

 private:
  Status CheckRest() {
    TAMP_ASSIGN(const std::optional<std::string> second, NextFile(parts_));
    return second ? Invalid("the request holds a second file, {}: send one at a time", Quoted(*second)) : Status();
  }

  PartReader parts_;
  std::string file_name_;
  std::optional<Status> ending_;
};

}  // namespace

Result<std::unique_ptr<Upload>> OpenUpload(const Request& request) {
  const std::string type = Lookup(request.headers, "content-type").value_or("");
  if (!EqualsIgnoreCase(Trim(std::string_view(type).substr(0, type.find(';'))), "multipart/form-data")) {
    const StringMap disposition = Parameters(Lookup(request.headers, "content-disposition").value_or(""));
    return std::make_unique<WholeBody>(*request.body, FileNameIn(disposition).value_or(""));
  }
  const std::string boundary = Lookup(Parameters(type), "boundary").value_or("");
  if (boundary.empty() || boundary.size() > kMaxBoundaryBytes) {
    return Invalid("Content-Type {} needs a boundary of 1 to {} characters", Quoted(type), kMaxBoundaryBytes);
  }
  PartReader parts(*request.body, boundary);
  TAMP_ASSIGN(std::optional<std::string> file_name, NextFile(parts));
  if (!file_name) return Invalid("the multipart body holds no file: send one as in curl -F file=@NAME");
  return std::make_unique<FilePart>(std::move(parts), std::move(*file_name));
}

}  // namespace tamp::http
