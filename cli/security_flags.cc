#include "cli/security_flags.h"

#include "cli/settings_file.h"
#include "common/http/socket.h"

namespace tamp::cli {

Flag AuthoritiesFlag() { return {"tls-ca", "FILE", "Certificates to trust in calls to Tamp's servers, as PEM"}; }

Result<std::string> ReadAuthoritiesFlag(const Arguments& arguments) {
  const std::optional<std::string> file = arguments.Find("tls-ca");
  if (file) TAMP_TRY(http::CheckAuthorities(*file).In(arguments.Describe("tls-ca")));
  return file.value_or("");
}

std::vector<Flag> SecurityFlags() {
  return {{"tokens-file", "FILE", "Who may call: lines of 'read TOKEN' or 'admin TOKEN'"},
          {"admin-token", "TOKEN", "One more token that may do anything. Best given as TAMP_ADMIN_TOKEN"},
          {"read-token", "TOKEN", "One more token that may read. Best given as TAMP_READ_TOKEN"},
          {"insecure-no-auth", "", "Listen beyond loopback although there are no tokens"},
          {"allowed-hosts", "A,B", "Without tokens, further names by which changes may be sent"},
          {"tls-cert", "FILE", "Serve HTTPS with this certificate chain, as PEM"},
          {"tls-key", "FILE", "Its private key, as PEM"},
          AuthoritiesFlag()};
}

Result<Security> ReadSecurityFlags(const Arguments& arguments, const std::string& host,
                                   const std::string& advertised_host) {
  Security security;
  if (const auto file = arguments.Find("tokens-file")) {
    TAMP_ASSIGN(const std::string text, ReadSmallFile(*file).In(arguments.Describe("tokens-file")));
    TAMP_ASSIGN(security.access.tokens, http::Tokens::Parse(text).In(Quoted(*file)));
  }
  for (const auto& [flag, role] : {std::pair("admin-token", http::Role::kAdmin), {"read-token", http::Role::kRead}}) {
    const std::optional<std::string> token = arguments.Find(flag);
    if (!token) continue;
    if (!security.access.tokens) security.access.tokens.emplace();
    TAMP_TRY(security.access.tokens->Add(role, Trim(*token)).In(arguments.Describe(flag)));
  }
  if (!security.access.tokens && !arguments.Switch("insecure-no-auth") && !http::IsLoopback(host)) {
    return Invalid(
        "{} is not a loopback address, so others could delete tables: give --tokens-file, or --insecure-no-auth",
        Quoted(host));
  }
  security.access.own_hosts = SplitCommaList(arguments.Find("allowed-hosts").value_or(""));
  security.access.own_hosts.insert(security.access.own_hosts.end(), {host, advertised_host});

  const auto certificate = arguments.Find("tls-cert");
  const auto key = arguments.Find("tls-key");
  if (certificate.has_value() != key.has_value()) return Invalid("--tls-cert and --tls-key go together");
  if (certificate && key) {
    TAMP_ASSIGN(security.tls, http::LoadTlsIdentity(*certificate, *key));
  }
  TAMP_ASSIGN(security.authorities, ReadAuthoritiesFlag(arguments));
  return security;
}

}  // namespace tamp::cli
