#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "common/base/checksum.h"
#include "tests/simulation/ledger.h"

namespace tamp::test {

// Follows every transaction and every deletion of a file, with a copy of each table of its own, and checks each version
// as a reader would find it.
class Auditor {
 public:
  enum class Sender : uint8_t { kController, kMinion, kNetwork };  // The network delivers what it had held back.

  // `store` never fails.
  Auditor(const Ledger& ledger, std::shared_ptr<DeepStore> store, std::vector<TableState> tables);

  // These two are called from within the product, so they keep what they find for Check.
  void OnTransaction(Sender sender, const Ops& ops, bool landed);
  void OnDeletion(std::string_view path);
  // Throws if an invariant has been broken.
  void Check() const;

  const std::map<std::string, TableState>& tables() const { return tables_; }
  void CheckRows(const TableState& table);
  // Equal for two runs that wrote the same nodes in the same order.
  uint64_t fingerprint() const { return fingerprint_; }

 private:
  void AuditFence(Sender sender, const Ops& ops, bool landed);
  void AuditWrite(Sender sender, const Op& op);
  void AuditCommit(TableState& table, const Commit& commit);

  const Ledger& ledger_;
  std::shared_ptr<DeepStore> store_;
  std::map<std::string, TableState> tables_;  // By root.
  int64_t epoch_ = 0;
  std::set<std::string> landed_batches_;
  std::set<std::string> assigned_attempts_;
  std::set<std::string> committed_files_;
  std::map<std::string, Rows> clicks_by_file_;
  std::map<std::string, Orders> orders_by_file_;
  std::optional<std::string> violation_;
  uint64_t fingerprint_ = 0;
};

}  // namespace tamp::test
