#pragma once

#include "common/intake/schema_cache.h"
#include "common/intake/schema_registry.h"
#include "common/plugin/executor.h"

namespace tamp::stream_ingest {

// What a minion's reads of Avro topics share.
struct Registries {
  intake::RegistrySender send = http::Send;
  intake::SchemaCache cache;
};

// Reads the order's one range of offsets, or as much of it as it can. An outage or a halt is not an error.
Result<Proposal> Ingest(const WorkOrder& order, const ExecutionContext& context, Registries& registries);

}  // namespace tamp::stream_ingest
