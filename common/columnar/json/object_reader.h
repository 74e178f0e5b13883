#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/columnar/csv/text_stream.h"
#include "common/columnar/json/extent.h"
#include "common/columnar/json/json_splitter.h"

namespace tamp::json {

struct FileObject {
  int64_t line = 0;  // Where it starts.
  std::string_view text;
  std::vector<Member> members;
  std::optional<std::string> problem;  // Set for a line that is not an object.
};

// The objects of a file, which follow one another or lie in arrays, in bounded memory.
// A bad line of JSON Lines is only a bad record, since the next starts on the next line. In an array or an indented
// object nothing shows where that would be, so bad syntax there is an error.
class ObjectReader {
 public:
  explicit ObjectReader(std::unique_ptr<csv::TextStream> stream) : stream_(std::move(stream)) {}

  // False at the end. The object's text and tokens lie in `arena`, and its names last until the next call.
  Result<bool> Next(Arena& arena, FileObject& object);

  const csv::TextStream& stream() const { return *stream_; }

 private:
  enum class Place : uint8_t { kStart, kAmongObjects, kInArray, kAfterArray };

  std::string_view unread() const { return std::string_view(text_).substr(at_); }
  Status Fill(size_t bytes);
  Status FillFurther();
  Result<bool> SkipToRecord();
  Result<Extent> Scan();
  Status TakeBadLine(const Extent& extent, const std::string& problem, FileObject& object);

  std::unique_ptr<csv::TextStream> stream_;
  JsonSplitter splitter_;
  std::string text_;
  size_t at_ = 0;
  int64_t line_ = 1;
  Place place_ = Place::kStart;
};

}  // namespace tamp::json
