#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/base/ids.h"
#include "common/catalog/records.h"
#include "common/deepstore/deep_store.h"
#include "common/metastore/metastore.h"

// A record too large for a metastore node is kept in the deep store, and the node holds a reference to it.
// Everything here blocks.
namespace tamp {

inline constexpr size_t kMaxInlineRecordBytes = size_t{128} << 10;

struct Stores {
  std::shared_ptr<Metastore> meta;
  std::shared_ptr<DeepStore> deep;
};

Result<FileReference> WriteReferenced(DeepStore& store, const std::string& file, std::string_view text);
Result<std::string> ReadReferenced(DeepStore& store, const FileReference& reference);

// Leaves a small record alone, and replaces a large one with a reference to a new file.
Status MoveOutIfLarge(DeepStore& store, IdSource& ids, std::string& record);

// Decodes a node's data, following a reference. `path` is for messages.
template <typename Record>
Result<Record> ReadRecord(DeepStore& store, const std::string& path, const std::string& data) {
  const std::optional<FileReference> reference = AsReference(data);
  if (!reference) return Decode<Record>(data).In(path);
  TAMP_ASSIGN(const std::string text, ReadReferenced(store, *reference).In(path));
  return Decode<Record>(text).In(path);
}

// Calls `visit` with the name and data of each named child of `folder` that still exists.
Status VisitChildren(Metastore& store, const std::string& folder, const std::vector<std::string>& names,
                     const std::function<Status(const std::string& name, const std::string& data)>& visit);

}  // namespace tamp
