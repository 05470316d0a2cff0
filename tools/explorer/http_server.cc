#include "tools/explorer/http_server.h"

#include <httplib.h>

#include "protocol/job_tracker.h"
#include "support/clock.h"
#include "support/hash.h"
#include "support/log.h"

namespace tuneyard::explorer {
namespace {

constexpr const char* kLoopback = "127.0.0.1";
constexpr size_t kLongestBody = size_t{8} << 20;
/// A browser opens six connections for each tab, and some requests wait for a child process.
constexpr size_t kThreads = 16;

constexpr const char* kPagePolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "frame-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'";
constexpr const char* kReportPolicy =
    "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'self'; sandbox";

/// Any port will do, so that a tunnel may forward another.
bool is_loopback(const std::string& host) {
  const size_t colon = host.rfind(':');
  const bool has_port = colon != std::string::npos &&
                        host.find_first_not_of("0123456789", colon + 1) == std::string::npos;
  const std::string name = has_port ? host.substr(0, colon) : host;
  return name == kLoopback || name == "localhost" || name == "[::1]";
}

/// Throws Forbidden.
void admit(const httplib::Request& request, const std::string& root) {
  const std::string host = request.get_header_value("Host");
  if (!is_loopback(host)) throw Forbidden("the explorer answers only as 127.0.0.1 or localhost");
  if (request.has_header("Origin") && request.get_header_value("Origin") != "http://" + host)
    throw Forbidden("the explorer answers only its own page");
  // Digests are compared, so that the time that it takes says nothing of the token.
  if (digest(request.path.substr(0, root.size())) != digest(root))
    throw Forbidden("open the whole URL that 'tuneyard explore' printed, with its token");
  if (request.method != "GET" && request.method != "HEAD" && request.method != "POST")
    throw Forbidden("the explorer takes only GET and POST");
  if (request.method == "POST" &&
      !request.get_header_value("Content-Type").starts_with("application/json"))
    throw Forbidden("a POST must be of the type application/json");
}

void send(httplib::Response& response, int status, Reply reply) {
  response.status = status;
  response.set_header("Content-Security-Policy", reply.is_report ? kReportPolicy : kPagePolicy);
  if (!reply.file_name.empty()) {
    response.set_header("Content-Disposition",
                        fmt::format(R"(attachment; filename="{}")", reply.file_name));
  }
  // The library compresses what it knows as text, which on loopback only costs time, but never
  // what a provider of known length gives.
  const size_t size = reply.body.size();
  response.set_content_provider(
      size, reply.type,
      [body = std::move(reply.body)](size_t offset, size_t length, httplib::DataSink& sink) {
        return offset <= body.size() && length <= body.size() - offset &&
               sink.write(body.data() + offset, length);
      });
}

void send_error(httplib::Response& response, const std::exception& error) {
  int status = 500;
  if (dynamic_cast<const Error*>(&error) != nullptr) status = 503;
  if (dynamic_cast<const InputError*>(&error) != nullptr) status = 400;
  if (dynamic_cast<const Forbidden*>(&error) != nullptr) status = 403;
  if (dynamic_cast<const NotFound*>(&error) != nullptr) status = 404;
  if (status == 500) log(LogLevel::Error, "{}", error.what());
  send(response, status, {error.what(), "text/plain; charset=utf-8"});
}

}  // namespace

HttpServer::HttpServer(int port, Handler handler) : server_(std::make_unique<httplib::Server>()) {
  const std::string root = fmt::format("/{}/", make_token());
  // This comes before a body is read.
  server_->set_pre_routing_handler(
      [root](const httplib::Request& request, httplib::Response& response) {
        try {
          admit(request, root);
          return httplib::Server::HandlerResponse::Unhandled;
        } catch (const Forbidden& error) {
          send_error(response, error);
          return httplib::Server::HandlerResponse::Handled;
        }
      });
  const auto serve = [root, handler = std::move(handler)](const httplib::Request& request,
                                                          httplib::Response& response) {
    try {
      send(response, 200,
           handler({request.method == "POST",
                    request.path.substr(root.size()),
                    {request.params.begin(), request.params.end()},
                    request.body}));
    } catch (const std::exception& error) {
      send_error(response, error);
    }
  };
  server_->Get(".*", serve);
  server_->Post(".*", serve);
  server_->set_default_headers({{"X-Content-Type-Options", "nosniff"},
                                {"Referrer-Policy", "same-origin"},
                                {"Cache-Control", "no-store"}});
  server_->set_payload_max_length(kLongestBody);
  // The unread body of a refused request must not be taken for the next one.
  server_->set_keep_alive_max_count(1);
  server_->set_keep_alive_timeout(1);
  server_->set_tcp_nodelay(true);
  server_->new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
  // The library's own choice would let two programs share the port.
  int listener = -1;
  server_->set_socket_options([&listener](int socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    listener = socket;
  });
  const int bound = port == 0 ? server_->bind_to_any_port(kLoopback)
                              : (server_->bind_to_port(kLoopback, port) ? port : -1);
  server_->set_socket_options(nullptr);
  if (bound < 0)
    throw Error("cannot listen on port {}; name another with --port, or leave that out", port);
  // The library's queue of five overflows while a page loads its modules, which costs a second.
  listen(listener, SOMAXCONN);
  url_ = fmt::format("http://{}:{}{}", kLoopback, bound, root);
  thread_ = std::jthread([this] { server_->listen_after_bind(); });
  // A stop before this would be lost.
  while (!server_->is_running()) sleep_seconds(0.001);
}

HttpServer::~HttpServer() { server_->stop(); }

}  // namespace tuneyard::explorer
