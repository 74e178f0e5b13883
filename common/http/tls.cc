#include "common/http/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <system_error>

#include "common/base/text.h"

namespace tamp::http {

std::string TakeTlsError() {
  const auto first = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(first)) return std::generic_category().message(ERR_GET_REASON(first));
  const char* reason = ERR_reason_error_string(first);
  return reason == nullptr ? "the connection broke" : reason;
}

Result<TlsIdentity> LoadTlsIdentity(const std::string& certificate_file, const std::string& key_file) {
  TlsIdentity context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  if (!context) return Internal("cannot set up TLS: {}", TakeTlsError());
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  // HTTP says itself where a body ends, and many clients hang up without a farewell.
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_mode(context.get(), SSL_MODE_ENABLE_PARTIAL_WRITE);
  // OpenSSL would ask for a passphrase on the terminal.
  SSL_CTX_set_default_passwd_cb(context.get(), [](char*, int, int, void*) { return 0; });
  if (SSL_CTX_use_certificate_chain_file(context.get(), certificate_file.c_str()) != 1) {
    return Invalid("cannot read a PEM certificate from {}: {}", Quoted(certificate_file), TakeTlsError());
  }
  if (SSL_CTX_use_PrivateKey_file(context.get(), key_file.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context.get()) != 1) {
    return Invalid("{} does not hold the certificate's key, as PEM with no passphrase: {}", Quoted(key_file),
                   TakeTlsError());
  }
  return context;
}

Status CheckAuthorities(const std::string& file) {
  const TlsIdentity context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  if (context && SSL_CTX_load_verify_file(context.get(), file.c_str()) == 1) return {};
  return Invalid("cannot read PEM certificates from {}: {}", Quoted(file), TakeTlsError());
}

}  // namespace tamp::http
