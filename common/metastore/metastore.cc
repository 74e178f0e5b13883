#include "common/metastore/metastore.h"

namespace tamp {

Op Op::Create(std::string path, std::string data) { return {Kind::kCreate, std::move(path), std::move(data)}; }

Op Op::CreateEphemeral(std::string path, std::string data) {
  return {Kind::kCreateEphemeral, std::move(path), std::move(data)};
}

Op Op::Set(std::string path, std::string data, int32_t version) {
  return {Kind::kSet, std::move(path), std::move(data), version};
}

Op Op::Delete(std::string path) { return {Kind::kDelete, std::move(path), {}}; }
Op Op::Check(std::string path, int32_t version) { return {Kind::kCheck, std::move(path), {}, version}; }

Status CheckTransactionSize(const std::vector<Op>& ops) {
  size_t bytes = 0;
  for (const Op& op : ops) bytes += op.bytes();
  if (bytes > kMaxTransactionBytes) {
    return TooLarge("a metastore transaction of {} bytes passes the limit of {}", bytes, kMaxTransactionBytes);
  }
  return {};
}

}  // namespace tamp
