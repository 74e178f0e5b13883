#include "common/stream/kafka_failure.h"

#include <algorithm>
#include <initializer_list>
#include <string>

#include "common/base/text.h"

namespace tamp::stream {

bool CutsHandshakeAtOnce(std::string_view text) {
  const auto has = [&](std::string_view part) { return text.find(part) != std::string_view::npos; };
  return has("ssl://") && (has("in state SSL_HANDSHAKE") || has("in state CONNECT")) && !has("handshake failed");
}

Failure ClassifyFailure(rd_kafka_resp_err_t error, std::string_view text) {
  const auto says = [lower = ToLower(text)](std::initializer_list<std::string_view> phrases) {
    return std::ranges::any_of(phrases, [&](std::string_view part) { return lower.find(part) != std::string::npos; });
  };
  if (error == RD_KAFKA_RESP_ERR__RESOLVE || says({"connect to ", "failed to connect"})) return Failure::kUnreachable;
  if (says({"timed out"})) return Failure::kBroken;
  if (error == RD_KAFKA_RESP_ERR__AUTHENTICATION) {
    return says({"transport failure"}) ? Failure::kBroken : Failure::kRefused;
  }
  const bool cut = says({"disconnected", "connection reset", "broken pipe", "unexpected eof", "transport error"});
  if (says({" alert "}) || (error == RD_KAFKA_RESP_ERR__SSL && !cut)) return Failure::kRefused;
  if (says({"might require sasl"})) return Failure::kWantsSasl;
  if (CutsHandshakeAtOnce(text) || says({"ssl handshake failed", "in state apiversion_query"})) return Failure::kHungUp;
  return Failure::kBroken;
}

}  // namespace tamp::stream
