#include "common/http/tokens.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>

#include <algorithm>

#include "common/base/text.h"

namespace tamp::http {
namespace {

constexpr size_t kShortestToken = 8;

std::pair<std::string_view, std::string_view> FirstWordAndRest(std::string_view text) {
  const size_t gap = std::min(text.find_first_of(" \t"), text.size());
  return {text.substr(0, gap), Trim(text.substr(gap))};
}

// Empty if it is not Base64. Pinot's clients leave out the padding.
std::string FromBase64(std::string_view text) {
  while (text.ends_with('=')) text.remove_suffix(1);
  std::string padded(text);
  padded.append((4 - (text.size() % 4)) % 4, '=');
  std::string bytes(padded.size(), '\0');
  const int size =
      EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                      reinterpret_cast<const unsigned char*>(padded.data()), static_cast<int>(padded.size()));
  bytes.resize(size < 0 ? 0 : text.size() * 3 / 4);
  return bytes;
}

}  // namespace

Result<Tokens> Tokens::Parse(std::string_view text) {
  TAMP_ASSIGN(text, AsUtf8(text));
  std::string lines(text);
  if (lines.find('\n') == std::string::npos) std::ranges::replace(lines, '\r', '\n');
  Tokens tokens;
  size_t number = 0;
  for (const std::string& line : Split(lines, '\n')) {
    ++number;
    const auto [role, token] = FirstWordAndRest(Trim(line));
    if (role.empty() || role.starts_with('#')) continue;
    const bool is_admin = EqualsIgnoreCase(role, "admin");
    if (!is_admin && !EqualsIgnoreCase(role, "read"))
      return Invalid("line {}: write read TOKEN or admin TOKEN", number);
    TAMP_TRY(tokens.Add(is_admin ? Role::kAdmin : Role::kRead, token).In(fmt::format("line {}", number)));
  }
  if (tokens.entries_.empty()) return Invalid("it holds no token");
  return tokens;
}

Status Tokens::Add(Role role, std::string_view token) {
  if (token.size() < kShortestToken || std::ranges::any_of(token, [](char c) { return c <= ' ' || c > '~'; })) {
    return Invalid("a token is {} or more ASCII characters, with no space", kShortestToken);
  }
  if (Match(token) != Role::kNone) return Invalid("the same token is given twice");
  entries_.push_back({DigestOf(token), role});
  return {};
}

Role Tokens::RoleOf(std::string_view authorization) const {
  const auto [scheme, credential] = FirstWordAndRest(Trim(authorization));
  if (EqualsIgnoreCase(scheme, "Bearer")) return Match(credential);
  if (!EqualsIgnoreCase(scheme, "Basic")) return Role::kNone;
  const std::string login = FromBase64(credential);
  return std::max(Match(login), Match(std::string_view(login).substr(login.find(':') + 1)));
}

Tokens::Digest Tokens::DigestOf(std::string_view token) {
  Digest digest{};
  TAMP_CHECK(EVP_Digest(token.data(), token.size(), digest.data(), nullptr, EVP_sha256(), nullptr) == 1);
  return digest;
}

// Digests are all of one length, and every one is compared.
Role Tokens::Match(std::string_view token) const {
  const Digest offered = DigestOf(token);
  Role role = Role::kNone;
  for (const Entry& entry : entries_) {
    if (CRYPTO_memcmp(entry.digest.data(), offered.data(), offered.size()) == 0) role = entry.role;
  }
  return role;
}

}  // namespace tamp::http
