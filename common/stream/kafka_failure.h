#pragma once

#include <librdkafka/rdkafka.h>

#include <cstdint>
#include <string_view>

namespace tamp::stream {

// Why a connection to a broker ended, from the least telling to the most.
enum class Failure : uint8_t {
  kNone,
  kBroken,       // It timed out or was cut.
  kUnreachable,  // It could not be made.
  kHungUp,       // Before the first answer: the wrong protocol, or a proxy with nothing behind it.
  kWantsSasl,    // Just after the first answer: no login, or a broker that died just then.
  kRefused,      // Credentials or certificates.
};

// If the broker hangs up during the first step of a TLS handshake, librdkafka does not say that the handshake failed.
bool CutsHandshakeAtOnce(std::string_view text);

// librdkafka has one code for most of these, and tells them apart only in its text.
Failure ClassifyFailure(rd_kafka_resp_err_t error, std::string_view text);

}  // namespace tamp::stream
