#pragma once

#include <string>

#include "common/stream/kafka_pool.h"

namespace tamp::stream {

// Gives the lease a new client, which tries all brokers of the list side by side until one answers. Invalid if they
// refuse the client, and Unavailable if they are silent. With a topic, it connects to no more brokers than it has to.
Status Connect(Lease& lease, const std::string& topic, const Deadline& deadline);

// A fresh answer from any broker that gives one, through the lease's client or else a new one. The layout's own error
// is left to the caller.
Result<TopicLayout> FetchLayout(Lease& lease, const std::string& topic, const Deadline& deadline);

}  // namespace tamp::stream
