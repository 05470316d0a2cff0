// A link to a Redis server. hiredis stays behind this header.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

struct redisContext;  // NOLINT(readability-identifier-naming)

namespace tuneyard {

struct RedisAddress {
  std::string host;
  int port = 6379;
  std::string user;
  std::string password;
  int64_t database = 0;

  /// From redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]. Throws InputError, which never repeats
  /// the text.
  static RedisAddress parse(const std::string& url);
  /// Without the password.
  std::string describe() const;
};

/// For one thread. It connects when it is first used, and again after an error.
class Redis {
 public:
  using Words = std::vector<std::string>;

  /// `timeout` is in seconds, for connecting and for each read or write.
  Redis(RedisAddress address, double timeout) : address_(std::move(address)), timeout_(timeout) {}

  /// Sends the commands together, and returns the last one's reply if that is text. Throws Error.
  std::optional<std::string> run(const std::vector<Words>& commands);
  /// The same, with each text in that reply, however it is nested.
  Words run_for_all(const std::vector<Words>& commands);

 private:
  void connect();
  Words exchange(const std::vector<Words>& commands);
  [[noreturn]] void fail(const std::string& reason);

  RedisAddress address_;
  double timeout_;
  bool was_silent_ = false;
  std::unique_ptr<redisContext, void (*)(redisContext*)> context_{nullptr, nullptr};
};

}  // namespace tuneyard
