#pragma once

#include <memory>

#include "common/stream/kafka_pool.h"
#include "common/stream/stream.h"

namespace tamp::stream {

std::shared_ptr<Outlet> MakeOutlet(std::shared_ptr<ClientPool> pool, StreamCluster cluster);

}  // namespace tamp::stream
