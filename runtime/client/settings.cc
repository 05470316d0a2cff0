#include "runtime/client/settings.h"

#include "support/error.h"
#include "support/text.h"

namespace tuneyard {
namespace {

std::optional<Credentials> credentials_of(const StatedSettings& stated) {
  const std::string own = given_or_variable(stated.key, "TUNEYARD_KEY");
  const std::string theirs = given_or_variable(stated.coordinator_key, "TUNEYARD_COORDINATOR_KEY");
  if (own.empty() && theirs.empty()) return std::nullopt;
  if (own.empty())
    throw InputError(
        "a coordinator with a key needs yours too; name its file with --key or "
        "TUNEYARD_KEY");
  if (theirs.empty())
    throw InputError(
        "a key is of use only with the coordinator's; give that with "
        "--coordinator-key or TUNEYARD_COORDINATOR_KEY");
  return Credentials{KeyPair::read(own), read_public_key(theirs)};
}

}  // namespace

std::string given_or_variable(const std::string& given, const char* variable) {
  return given.empty() ? environment(variable).value_or("") : given;
}

ClientSettings settings_from(const StatedSettings& stated, std::string program) {
  const std::string address = given_or_variable(stated.coordinator, "TUNEYARD_COORDINATOR");
  return {CacheFolder(stated.cache),
          address,
          stated.insecure,
          std::move(program),
          address.empty() ? std::nullopt : credentials_of(stated),
          redis_from(stated.redis)};
}

std::optional<RedisAddress> redis_from(const std::string& stated) {
  const std::string url = given_or_variable(stated, "TUNEYARD_REDIS");
  return url.empty() ? std::nullopt : std::optional(RedisAddress::parse(url));
}

}  // namespace tuneyard
