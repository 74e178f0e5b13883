#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "common/http/message.h"

namespace tamp::http {

// Runs on a thread of the server's, and may block.
using Handler = std::function<Result<Response>(const Request&)>;

// The table of routes. Where several patterns match, a literal part beats a {placeholder}, from left to right.
class Router {
 public:
  // `pattern` reads like "/tables/{table}/plan".
  void Add(std::string method, std::string_view pattern, Handler handler);

  // HEAD is served as GET. Answers 404 or 405 itself, and turns a handler's error or exception into an error response.
  Response Dispatch(Request request) const;

 private:
  struct Route {
    std::string method;
    std::vector<std::string> parts;
    Handler handler;
  };
  std::vector<Route> routes_;
};

}  // namespace tamp::http
