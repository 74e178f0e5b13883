#pragma once

#include <arrow/buffer.h>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <new>

namespace tamp {

// A fixed number of plain values in Arrow's memory pool, which reuses large blocks where malloc would fault fresh
// pages in. It can become an array's buffer without a copy. Like std::vector, it throws when memory runs out.
template <typename T>
class RawVector {
 public:
  RawVector() = default;
  // The values are not initialized.
  explicit RawVector(size_t size) : size_(size) {
    auto buffer = arrow::AllocateBuffer(static_cast<int64_t>(size * sizeof(T)));
    if (!buffer.ok()) throw std::bad_alloc();
    buffer_ = buffer.MoveValueUnsafe();
    data_ = buffer_->mutable_data_as<T>();
  }
  RawVector(size_t size, T value) : RawVector(size) { std::fill_n(data_, size, value); }
  RawVector(RawVector&&) noexcept = default;
  RawVector& operator=(RawVector&&) noexcept = default;

  size_t size() const { return size_; }
  T* data() const { return data_; }
  T* begin() const { return data_; }
  T* end() const { return data_ + size_; }
  T& operator[](size_t index) const { return data_[index]; }
  const std::shared_ptr<arrow::Buffer>& buffer() const { return buffer_; }

  void Truncate(size_t size) { size_ = size; }

 private:
  std::shared_ptr<arrow::Buffer> buffer_;
  T* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace tamp
