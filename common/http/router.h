#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "common/http/message.h"
#include "common/http/route.h"

namespace tamp::http {

// Runs on a thread of the server's, and may block.
using Handler = std::function<Result<Response>(const Request&)>;

// The table of routes. Where several patterns match, a literal part beats a {placeholder}, from left to right.
class Router {
 public:
  void Add(Route route, Handler handler);
  // For a route that clients may expect, and that has no meaning here. It answers 501, and its summary is the reason.
  void Refuse(Route route);

  std::vector<const Route*> routes() const;
  // Null if no route would serve the request.
  const Route* Find(const Request& request) const;
  // HEAD is served as GET. Answers 404 or 405 itself, and turns a handler's error or exception into an error response.
  Response Dispatch(Request request) const;

 private:
  struct Entry {
    Route route;
    std::vector<std::string> parts;
    Handler handler;
  };

  const Entry* Best(const Request& request) const;
  Response Miss(const Request& request) const;

  std::vector<Entry> entries_;
};

}  // namespace tamp::http
