#include "common/keys/recount.h"

#include <set>

#include "common/base/log.h"
#include "common/keys/live_keys.h"

namespace tamp::keys {
namespace {

std::vector<Segment> RemovedInputs(const WorkOrder& order, const Proposal& proposal) {
  const std::set<std::string_view> names(proposal.removed.begin(), proposal.removed.end());
  std::vector<Segment> removed;
  for (const Segment& input : order.inputs) {
    if (names.contains(input.name)) removed.push_back(input);
  }
  return removed;
}

Status SetCounts(const WorkOrder& order, const ExecutionContext& context, Proposal& proposal) {
  // An index knows a key only within its partition. Another table's inputs may lie in the partitions of an old scheme.
  const bool indexed = order.definition->config.indexes_keys();
  const Partitions partitions = indexed ? Partitions::kApart : Partitions::kAsOne;
  TAMP_ASSIGN(const LiveKeys output, CountLiveKeys(order, proposal.added, partitions, context));
  proposal.output_keys = output.total();
  if (indexed) return {};
  TAMP_ASSIGN(const LiveKeys input, CountLiveKeys(order, RemovedInputs(order, proposal), partitions, context));
  proposal.input_keys = input.total();
  return {};
}

}  // namespace

Status RecountRewrite(const WorkOrder& order, const ExecutionContext& context, Proposal& proposal) {
  if (!order.definition->keyed() || proposal.removed.empty() || proposal.changes_keys) return {};
  const Status status = SetCounts(order, context, proposal);
  if (status.ok()) return {};
  for (const Segment& segment : proposal.added) LogIfFailed(context.store.Delete(order.PathOf(segment.file)));
  return status.In("recounting the keys of a rewrite");
}

}  // namespace tamp::keys
