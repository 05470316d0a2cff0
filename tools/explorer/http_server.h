// HTTP on loopback, for one user. Every path starts with a random token, a request must name a
// loopback host, and one that comes from a page must come from ours.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <thread>

#include "support/error.h"

namespace httplib {
class Server;
}  // namespace httplib

namespace tuneyard::explorer {

struct Request {
  bool is_post = false;
  std::string path;  ///< After the token and its slash.
  std::map<std::string, std::string> query;
  std::string body;
};

struct Reply {
  std::string body;
  std::string type = "application/json";
  std::string file_name;   ///< If set, the browser saves it under this name.
  bool is_report = false;  ///< A page with its own styles and no script, which ours may frame.
};

class NotFound : public InputError {
 public:
  using InputError::InputError;
};

class Forbidden : public InputError {
 public:
  using InputError::InputError;
};

class HttpServer {
 public:
  /// It is called from several threads. What it throws is sent as plain text: NotFound with 404,
  /// Forbidden with 403, any other InputError with 400, and Error with 503.
  using Handler = std::function<Reply(const Request&)>;

  /// Port 0 takes any that is free. Throws Error.
  HttpServer(int port, Handler handler);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  /// Waits for the requests under way.
  ~HttpServer();

  /// With the token.
  const std::string& url() const { return url_; }

 private:
  std::unique_ptr<httplib::Server> server_;
  std::string url_;
  std::jthread thread_;
};

}  // namespace tuneyard::explorer
