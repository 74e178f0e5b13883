#pragma once

#include <arrow/io/type_fwd.h>

#include <exception>
#include <memory>

#include "common/deepstore/deep_store.h"

namespace tamp {

// The file as Arrow's readers want it. Its errors keep their codes through FromArrow.
std::shared_ptr<arrow::io::RandomAccessFile> AsArrowFile(std::shared_ptr<FileReader> file);
// The same for Arrow's writers. `file` has to outlive the stream, and closing the stream does not finish it.
std::shared_ptr<arrow::io::OutputStream> AsArrowStream(FileWriter& file);

// The error that the exception being handled stands for. Bytes that Parquet cannot decode are Invalid.
Status CurrentExceptionStatus();

// Runs code that calls the Parquet library, which reports errors by throwing.
template <typename Function>
auto Guarded(const Function& function) -> decltype(function()) {
  try {
    return function();
  } catch (const std::exception&) {
    return CurrentExceptionStatus();
  }
}

}  // namespace tamp
