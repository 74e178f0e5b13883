#pragma once

#include <iconv.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "common/deepstore/deep_store.h"

namespace tamp::csv {

// A text file, piece by piece, in UTF-8 and without a byte-order mark. A file that is in UTF-8 already is not checked.
class TextStream {
 public:
  // Without an `encoding` it recognizes UTF-8, UTF-16, UTF-32 and Windows-1252.
  static Result<std::unique_ptr<TextStream>> Open(std::shared_ptr<FileReader> file,
                                                  const std::optional<std::string>& encoding);

  explicit TextStream(std::shared_ptr<FileReader> file) : file_(std::move(file)) {}
  TextStream(const TextStream&) = delete;
  TextStream& operator=(const TextStream&) = delete;
  ~TextStream();

  Status AppendNext(std::string& text);
  bool at_end() const { return offset_ == file_->size(); }
  double fraction_read() const { return static_cast<double>(offset_) / static_cast<double>(file_->size()); }
  // Whether Windows-1252 was assumed because the bytes are not UTF-8.
  bool guessed() const { return guessed_; }

 private:
  Status Decode(std::string& bytes, std::string& text);

  std::shared_ptr<FileReader> file_;
  std::string encoding_;
  iconv_t decoder_ = nullptr;
  int64_t offset_ = 0;
  bool guessed_ = false;
};

}  // namespace tamp::csv
