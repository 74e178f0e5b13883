#include <string_view>

#include "controller/rest/api.h"

namespace tamp::controller {
namespace {

// The page can load and call nothing but this server, and the browser refuses to parse any string as markup.
constexpr const char* kConsolePolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

const char* MediaTypeOf(std::string_view name) {
  if (name.ends_with(".html")) return "text/html; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  return name.ends_with(".svg") ? "image/svg+xml" : "text/javascript; charset=utf-8";
}

void AddConsoleFile(const Api& api, const std::string& name, std::string_view text) {
  api.router.Add("GET", name == "index.html" ? "/" : "/console/" + name, [name, text](const http::Request&) {
    return http::Response{.content_type = MediaTypeOf(name),
                          .body = std::string(text),
                          .headers = {{"Content-Security-Policy", kConsolePolicy}, {"Cache-Control", "no-cache"}}};
  });
}

}  // namespace

void AddConsoleRoutes(const Api& api) {
  // CMake writes a call of AddConsoleFile for each file in controller/console.
#include "console_files.inc"
}

}  // namespace tamp::controller
