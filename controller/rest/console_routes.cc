#include <map>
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

Result<http::Response> ConsoleFile(const std::string& name) {
  static const std::map<std::string_view, std::string_view> files{
  // CMake writes an entry for each file in controller/console.
#include "console_files.inc"
  };
  const auto file = files.find(name);
  if (file == files.end()) return NotFound("the console has no file {}", Quoted(name));
  return http::Response{.content_type = MediaTypeOf(name),
                        .body = std::string(file->second),
                        .headers = {{"Content-Security-Policy", kConsolePolicy}, {"Cache-Control", "no-cache"}}};
}

}  // namespace

void AddConsoleRoutes(const Api& api) {
  api.router.Add({"GET", "/", "Open the console", {}, Content::kNone, Content::kText},
                 [](const http::Request&) { return ConsoleFile("index.html"); });
  api.router.Add({"GET",
                  "/console/{file}",
                  "Get one of the console's files",
                  {InPath("file", "Its name")},
                  Content::kNone,
                  Content::kText},
                 [](const http::Request& request) { return ConsoleFile(request.params.at("file")); });
}

}  // namespace tamp::controller
