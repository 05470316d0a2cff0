#include "cache/redis.h"

#include <hiredis/hiredis.h>

#include <cerrno>
#include <charconv>
#include <cmath>

#include "support/descriptor.h"
#include "support/error.h"
#include "support/numbers.h"
#include "support/text.h"

namespace tuneyard {
namespace {

[[noreturn]] void refuse_url(std::string_view problem) {
  throw InputError("the Redis URL {}; write redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]",
                   problem);
}

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    auto byte = static_cast<unsigned char>(text[i]);
    if (byte == '%') {
      const std::string_view digits = text.substr(i + 1, 2);
      if (std::from_chars(digits.begin(), digits.end(), byte, 16).ptr - digits.begin() != 2)
        refuse_url("has a '%' that is not followed by two hexadecimal digits, as in %25");
      i += 2;
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

int64_t number_from(std::string_view text, std::string_view what, int64_t least, int64_t most) {
  const auto number = parse_integer(text);
  if (number < least || number > most)
    refuse_url(fmt::format("has a {} that is not a number from {} to {}", what, least, most));
  return *number;
}

std::string formatted(const Redis::Words& words) {
  std::vector<const char*> starts(words.size());
  std::vector<size_t> sizes(words.size());
  for (size_t i = 0; i < words.size(); ++i) {
    starts[i] = words[i].data();
    sizes[i] = words[i].size();
  }
  char* bytes = nullptr;
  const auto size = redisFormatCommandArgv(&bytes, count_of(words), starts.data(), sizes.data());
  if (size < 0) throw std::bad_alloc();
  const std::unique_ptr<char, void (*)(char*)> owner(bytes, redisFreeCommand);
  return {bytes, static_cast<size_t>(size)};
}

void add_texts(const redisReply& reply, Redis::Words& texts) {
  if (reply.type == REDIS_REPLY_STRING) texts.emplace_back(reply.str, reply.len);
  for (size_t i = 0; i < reply.elements; ++i) add_texts(*reply.element[i], texts);
}

}  // namespace

RedisAddress RedisAddress::parse(const std::string& url) {
  constexpr std::string_view kScheme = "redis://";
  if (lowercase(url).starts_with("rediss://")) {
    throw InputError(
        "rediss:// is not supported, since Tuneyard does not speak TLS to Redis; use redis:// on a "
        "private network, or through a tunnel such as stunnel");
  }
  if (!lowercase(url).starts_with(kScheme)) refuse_url("does not start with redis://");
  std::string_view rest = std::string_view(url).substr(kScheme.size());
  RedisAddress address;
  if (const size_t at = rest.rfind('@'); at != std::string::npos) {
    const size_t colon = rest.substr(0, at).find(':');
    const size_t start = colon == std::string::npos ? 0 : colon + 1;
    if (start > 0) address.user = percent_decoded(rest.substr(0, colon));
    address.password = percent_decoded(rest.substr(start, at - start));
    rest.remove_prefix(at + 1);
  }
  if (rest.find_first_of("?#") != std::string::npos) refuse_url("has parameters");
  if (const size_t slash = rest.find('/'); slash != std::string::npos) {
    if (slash + 1 < rest.size())
      address.database = number_from(rest.substr(slash + 1), "database", 0, INT32_MAX);
    rest = rest.substr(0, slash);
  }
  if (const size_t colon = rest.rfind(':'); colon != std::string::npos && !rest.ends_with(']')) {
    address.port = static_cast<int>(number_from(rest.substr(colon + 1), "port", 1, UINT16_MAX));
    rest = rest.substr(0, colon);
  }
  if (rest.starts_with('[') && rest.ends_with(']')) rest = rest.substr(1, rest.size() - 2);
  if (rest.empty()) refuse_url("has no host");
  address.host = rest;
  return address;
}

std::string RedisAddress::describe() const {
  const bool has_colons = host.find(':') != std::string::npos;
  return fmt::format("redis://{}:{}/{}", has_colons ? "[" + host + "]" : host, port, database);
}

void Redis::fail(const std::string& reason) {
  context_.reset();
  throw Error("Redis at {} cannot be used: {}", address_.describe(), reason);
}

void Redis::connect() {
  const int64_t microseconds = std::llround(timeout_ * 1e6);
  const timeval limit{microseconds / 1'000'000, microseconds % 1'000'000};
  context_ = {redisConnectWithTimeout(address_.host.c_str(), address_.port, limit), redisFree};
  if (!context_) throw std::bad_alloc();
  // The first limit covers only connecting.
  if (context_->err != 0 || redisSetTimeout(context_.get(), limit) != REDIS_OK)
    fail(context_->errstr);
  std::vector<Words> opening;
  if (!address_.password.empty()) {
    opening.push_back(address_.user.empty() ? Words{"AUTH", address_.password}
                                            : Words{"AUTH", address_.user, address_.password});
  }
  if (address_.database != 0) opening.push_back({"SELECT", std::to_string(address_.database)});
  exchange(opening);
}

Redis::Words Redis::exchange(const std::vector<Words>& commands) {
  const auto reason = [&](const std::string& usual) {
    was_silent_ = errno == EAGAIN;
    return was_silent_ ? "it did not answer within " + format_seconds(timeout_) : usual;
  };
  std::string bytes;
  for (const Words& words : commands) bytes += formatted(words);
  was_silent_ = false;
  errno = 0;
  // hiredis's own write would raise SIGPIPE in the user's program if the server had gone.
  if (!write_all(context_->fd, bytes)) fail(reason(system_message(errno)));
  Words last;
  for (size_t i = 0; i < commands.size(); ++i) {
    void* raw = nullptr;
    if (redisGetReply(context_.get(), &raw) != REDIS_OK) fail(reason(context_->errstr));
    const std::unique_ptr<redisReply, void (*)(void*)> reply(static_cast<redisReply*>(raw),
                                                             freeReplyObject);
    if (reply->type == REDIS_REPLY_ERROR) fail(reply->str);
    last.clear();
    add_texts(*reply, last);
  }
  return last;
}

std::optional<std::string> Redis::run(const std::vector<Words>& commands) {
  Words texts = run_for_all(commands);
  return texts.empty() ? std::nullopt : std::optional(std::move(texts[0]));
}

Redis::Words Redis::run_for_all(const std::vector<Words>& commands) {
  if (context_) {
    try {
      return exchange(commands);
    } catch (const Error&) {
      // A server closes links that are idle, which is worth a second try. Silence is not.
      if (was_silent_) throw;
    }
  }
  connect();
  return exchange(commands);
}

}  // namespace tuneyard
