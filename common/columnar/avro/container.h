#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "common/columnar/avro/types.h"
#include "common/columnar/inflater.h"
#include "common/deepstore/deep_store.h"

namespace tamp::avro {

inline constexpr std::string_view kMagic = "Obj\x01";

// An Avro file of records, read from front to back with one block in memory.
class Container {
 public:
  static Result<std::unique_ptr<Container>> Open(std::shared_ptr<FileReader> file, bool logical_types);

  const Type& record_type() const { return WithoutNull(*schema_.root); }

  // Moves to the next record, or gives false at the end. The caller then takes all of its fields off `bytes()`.
  Result<bool> Next();
  std::string_view& bytes() { return unread_; }
  // The latest record's place, for an error.
  std::string place() const;

  double fraction_read() const { return static_cast<double>(offset_) / static_cast<double>(file_->size()); }

 private:
  Status ReadBytes(int64_t count, std::string& into);
  Result<int64_t> ReadLong();
  Result<std::string> ReadHeaderText();
  Status ReadHeader(bool logical_types);
  Status ChooseCodec(const std::string& name);
  Status ReadBlock();
  Status Inflate(int64_t size);

  std::shared_ptr<FileReader> file_;
  int64_t offset_ = 0;
  WriterSchema schema_;
  std::string sync_marker_;
  bool snappy_ = false;
  std::unique_ptr<Inflater> inflater_;  // For the other codecs.

  std::string block_;
  std::string_view unread_;
  int64_t left_in_block_ = 0;
  int64_t records_ = 0;
};

}  // namespace tamp::avro
