#include "common/columnar/json/object_reader.h"

#include <algorithm>
#include <utility>

#include "common/base/text.h"
#include "common/columnar/json/token_rows.h"
#include "common/columnar/value_text.h"

namespace tamp::json {
namespace {

// Whether one object ends where another begins.
bool HasAdjacentObjects(std::string_view line) {
  for (size_t end = line.find('}'); end != std::string_view::npos; end = line.find('}', end + 1)) {
    const size_t next = line.find_first_not_of(" \t", end + 1);
    if (next != std::string_view::npos && line[next] == '{' && Trim(line.substr(next + 1)).starts_with('"'))
      return true;
  }
  return false;
}

std::string_view FirstLineOf(std::string_view text) { return text.substr(0, text.find_first_of("\r\n")); }

std::string QuotedStart(std::string_view text) { return QuotedBytes(FirstLineOf(Prefix(text, 256))); }

}  // namespace

// Until at least `bytes` are unread, or the file ends.
Status ObjectReader::Fill(size_t bytes) {
  text_.erase(0, std::exchange(at_, 0));
  while (text_.size() < bytes && !stream_->at_end()) TAMP_TRY(stream_->AppendNext(text_));
  return {};
}

// For a record that goes on past all that is unread.
Status ObjectReader::FillFurther() {
  if (unread().size() <= kLongestRecordBytes) return Fill(std::min(2 * unread().size(), kLongestRecordBytes) + 1);
  return Invalid("line {}: the record is longer than {}; rows must be objects that follow one another, or one array",
                 line_, FormatSize(kLongestRecordBytes));
}

// False at the end of the file.
Result<bool> ObjectReader::SkipToRecord() {
  constexpr std::string_view kMark = "\xef\xbb\xbf";  // Files that were joined each bring their own.
  for (;; ++at_) {
    if (unread().size() < kMark.size()) TAMP_TRY(Fill(kMark.size()));
    if (unread().empty()) break;
    const char c = text_[at_];
    if (c == ' ' || c == '\t' || c == '\r' || c == '\n' || c == ',') {
      line_ += EndsLine(text_, at_) ? 1 : 0;
    } else if (c == '[' && (place_ == Place::kStart || place_ == Place::kAfterArray)) {
      place_ = Place::kInArray;
    } else if (c == ']' && place_ == Place::kInArray) {
      place_ = Place::kAfterArray;
    } else if (unread().starts_with(kMark)) {
      at_ += kMark.size() - 1;
    } else {
      if (place_ != Place::kInArray) place_ = Place::kAmongObjects;
      return true;
    }
  }
  if (place_ == Place::kInArray) return Invalid("line {}: the array is never closed, so the file is cut short", line_);
  return false;
}

Result<Extent> ObjectReader::Scan() {
  while (true) {
    const Extent extent = ScanObject(unread());
    if (extent.end != Extent::End::kOpen || stream_->at_end()) return extent;
    TAMP_TRY(FillFurther());
  }
}

Result<bool> ObjectReader::Next(Arena& arena, FileObject& object) {
  TAMP_ASSIGN(const bool found, SkipToRecord());
  if (!found) return false;
  object.line = line_;
  object.text = {};
  object.problem.reset();
  if (text_[at_] != '{') {
    TAMP_TRY(TakeBadLine({}, "is not a JSON object: " + QuotedStart(unread()), object));
    return true;
  }
  TAMP_ASSIGN(const Extent extent, Scan());
  std::string problem;
  if (extent.end == Extent::End::kClosed) {
    object.text = arena.Copy(unread().substr(0, extent.length));
    const Status split = splitter_.SplitObject(object.text, arena, object.members);
    if (split.ok()) {
      at_ += extent.length;
      line_ += extent.line_breaks;
      return true;
    }
    problem = split.message();
  } else {
    problem =
        fmt::format("is not valid JSON, as {}: {}",
                    extent.end == Extent::End::kOpen ? "the file ends inside it" : "a quote or a bracket is not closed",
                    QuotedStart(unread()));
  }
  TAMP_TRY(TakeBadLine(extent, problem, object));
  return true;
}

Status ObjectReader::TakeBadLine(const Extent& extent, const std::string& problem, FileObject& object) {
  if (extent.line_breaks > 0) {
    const std::string_view later = Trim(unread().substr(FirstLineOf(unread()).size()));
    if (place_ == Place::kInArray || !(later.empty() || later.starts_with('{'))) {
      return Invalid("line {}: the record, which runs to line {}, {}", line_, line_ + extent.line_breaks, problem);
    }
  }
  if (place_ == Place::kInArray) return Invalid("line {}: an element of the array {}", line_, problem);
  while (FirstLineOf(unread()).size() == unread().size() && !stream_->at_end()) TAMP_TRY(FillFurther());
  const std::string_view line = FirstLineOf(unread());
  // Where more objects share the line, only this one is bad.
  const bool closed = extent.end == Extent::End::kClosed && extent.length < line.size();
  if (extent.end != Extent::End::kClosed && HasAdjacentObjects(line)) {
    return Invalid("line {}: a record that shares its line with others {}", line_, problem);
  }
  const size_t next = closed ? line.find_first_not_of(" \t,", extent.length) : std::string_view::npos;
  at_ += next != std::string_view::npos && line[next] == '{' ? next : line.size();
  object.members.clear();
  object.problem = "the record " + problem;
  return {};
}

}  // namespace tamp::json
