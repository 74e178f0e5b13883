#include "common/columnar/arrow_status.h"

#include <arrow/compute/initialize.h>

#include "common/base/text.h"

namespace tamp {
namespace {

class CodeDetail final : public arrow::StatusDetail {
 public:
  explicit CodeDetail(Code code) : code_(code) {}
  const char* type_id() const override { return "tamp"; }
  std::string ToString() const override { return {}; }
  Code code() const { return code_; }

 private:
  Code code_;
};

}  // namespace

Status FromArrow(const arrow::Status& status) {
  if (status.ok()) return {};
  if (const auto* detail = dynamic_cast<const CodeDetail*>(status.detail().get())) {
    return {detail->code(), status.message()};
  }
  // Real I/O errors come from Tamp's own files and carry a code. Arrow's IOError means bytes that it cannot decode.
  const bool our_fault = status.IsOutOfMemory() || status.IsUnknownError();
  return {our_fault ? Code::kInternal : Code::kInvalid, Printable(Trim(status.message()))};
}

arrow::Status ToArrow(const Status& status) {
  if (status.ok()) return {};
  return {arrow::StatusCode::IOError, status.message(), std::make_shared<CodeDetail>(status.code())};
}

void InitializeArrow() {
  static const bool initialized = arrow::compute::Initialize().ok();
  TAMP_CHECK(initialized);
}

}  // namespace tamp
