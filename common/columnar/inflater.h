#pragma once

#include <arrow/util/type_fwd.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "common/deepstore/deep_store.h"

namespace tamp {

// Decompresses a stretch of a file piece by piece, so that its memory does not depend on what the data claim.
class Inflater {
 public:
  enum class Method : uint8_t { kGzip, kDeflate, kZstandard, kBzip2 };

  static Result<std::unique_ptr<Inflater>> Open(std::shared_ptr<FileReader> file, Method method);

  // Forgets what it has read, and turns to the bytes in [offset, end).
  Status Start(int64_t offset, int64_t end);
  // Gives fewer bytes than `into` holds only at the end. Data that stop short or fail a checksum are Invalid.
  Result<size_t> Read(std::span<char> into);

 private:
  Status Refill();

  std::shared_ptr<FileReader> file_;
  Method method_ = Method::kGzip;
  std::shared_ptr<arrow::util::Decompressor> decompressor_;
  int64_t offset_ = 0;
  int64_t end_ = 0;
  std::string input_;
  size_t used_ = 0;  // Of `input_`.
  bool stream_ended_ = false;
};

}  // namespace tamp
