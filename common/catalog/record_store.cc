#include "common/catalog/record_store.h"

#include "common/base/checksum.h"
#include "common/catalog/layout.h"

namespace tamp {

Result<FileReference> WriteReferenced(DeepStore& store, const std::string& file, std::string_view text) {
  TAMP_ASSIGN(const FileDigest digest, store.Write(file, text));
  return FileReference{file, digest.checksum};
}

Result<std::string> ReadReferenced(DeepStore& store, const FileReference& reference) {
  TAMP_ASSIGN(std::string text, store.Read(reference.file));
  if (Checksum(text) != reference.checksum) return Corrupt("{} fails its checksum", store.Uri(reference.file));
  return text;
}

Status MoveOutIfLarge(DeepStore& store, IdSource& ids, std::string& record) {
  if (record.size() <= kMaxInlineRecordBytes) return {};
  TAMP_ASSIGN(const FileReference reference, WriteReferenced(store, layout::LargeRecord(ids.Uuid()), record));
  record = Encode(reference);
  return {};
}

Status VisitChildren(Metastore& store, const std::string& folder, const std::vector<std::string>& names,
                     const std::function<Status(const std::string&, const std::string&)>& visit) {
  std::vector<std::string> paths;
  paths.reserve(names.size());
  for (const std::string& name : names) paths.push_back(layout::Child(folder, name));
  TAMP_ASSIGN(const auto nodes, store.GetMany(paths));
  for (size_t i = 0; i < names.size(); ++i) {
    if (const std::optional<Node>& node = nodes[i]) TAMP_TRY(visit(names[i], node->data));
  }
  return {};
}

}  // namespace tamp
