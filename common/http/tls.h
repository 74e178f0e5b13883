#pragma once

#include <memory>
#include <string>

#include "common/base/status.h"

struct ssl_ctx_st;

namespace tamp::http {

// A server's certificate and key, for TLS 1.2 and later.
using TlsIdentity = std::shared_ptr<ssl_ctx_st>;

// Both are PEM files, and the first may hold a chain. An error names the file.
Result<TlsIdentity> LoadTlsIdentity(const std::string& certificate_file, const std::string& key_file);

// Whether a client could take its trusted certificates from this PEM file.
Status CheckAuthorities(const std::string& file);

// Why OpenSSL's latest call on this thread failed.
std::string TakeTlsError();

}  // namespace tamp::http
