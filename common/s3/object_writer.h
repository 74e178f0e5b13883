#pragma once

#include <memory>
#include <string>

#include "common/deepstore/deep_store.h"
#include "common/s3/bucket.h"

namespace tamp::s3 {

// A file of less than a part takes one PUT. In a larger one, each part is uploaded while the next is being written.
// Parts wait in scratch files, so an open writer holds little memory however many there are.
std::unique_ptr<FileWriter> MakeObjectWriter(std::shared_ptr<Bucket> bucket, std::string path, bool replaces);

}  // namespace tamp::s3
