#pragma once

#include <memory>
#include <string>

#include "common/http/message.h"

namespace tamp::http {

// The one file that a request carries, read as it arrives.
class Upload : public ByteSource {
 public:
  // What the sender called it; empty if it gave no name.
  virtual const std::string& file_name() const = 0;
};

// The file part of a multipart/form-data body, or the whole body of any other request. The read that would reach
// the end fails instead if the body is cut short or holds a second file. A part is a file if it has a file name or is
// the field `file`; other fields are passed over. A whole body takes its name from a Content-Disposition header.
Result<std::unique_ptr<Upload>> OpenUpload(const Request& request);

}  // namespace tamp::http
