#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/s3/settings.h"
#include "common/s3/spool.h"

namespace tamp::cli {

// The objects on S3 that one command takes as its input files, by their URIs.
class S3Sources {
 public:
  // An error in the settings shows only once S3 is used.
  explicit S3Sources(Result<s3::Settings> settings) : settings_(std::move(settings)) {}

  // The object of that name, or else all under that prefix, by the rules for a local folder. Each `path` is a URI.
  Result<std::vector<s3::PlannedFile>> Find(const std::string& uri);
  // From now on, what was found is downloaded ahead of its readers. The options' plan is ignored, and with no folder
  // the temporary one is used.
  void ReadAhead(s3::SpoolOptions options);

  // These two are for what was found, and are safe from any thread.
  Result<std::shared_ptr<FileReader>> Open(const std::string& uri) const;
  // Fails if the object has been replaced since it was found, so that its reader may have seen parts of both.
  Status CheckUnchanged(const std::string& uri) const;

 private:
  struct Bucket {
    std::shared_ptr<DeepStore> store;
    std::shared_ptr<DeepStore> spooled;
    std::vector<s3::PlannedFile> plan;
  };
  struct Object {
    const Bucket* bucket = nullptr;
    std::string key;
    StoredFile file;
  };

  Result<Bucket*> Connect(const std::string& name);
  Status Walk(Bucket& bucket, const std::string& folder, std::vector<s3::PlannedFile>& found);
  s3::PlannedFile Add(Bucket& bucket, const std::string& key, const StoredFile& file);

  Result<s3::Settings> settings_;
  std::map<std::string, Bucket> buckets_;
  std::map<std::string, Object> objects_;
};

}  // namespace tamp::cli
