#include "protocol/keys.h"

#include <fcntl.h>
#include <sodium.h>
#include <unistd.h>

#include <cerrno>

#include "support/error.h"
#include "support/log.h"
#include "support/text.h"

namespace tuneyard {
namespace {

/// Keeps a secret key from being taken for a public one, and so from being passed around.
constexpr std::string_view kSecretMark = "tuneyard-secret-key:";
constexpr int64_t kLongestKeyFile = 4096;

unsigned char* bytes_of(std::string& key) { return reinterpret_cast<unsigned char*>(key.data()); }

KeyPair from_secret(std::string secret) {
  KeyPair pair{std::string(kKeyBytes, '\0'), std::move(secret)};
  crypto_scalarmult_curve25519_base(bytes_of(pair.public_key), bytes_of(pair.secret_key));
  return pair;
}

void write_new_file(const Path& path, const std::string& text, mode_t mode) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (file && write_all(file.get(), text) && fsync(file.get()) == 0) return;
  const int code = errno;
  if (file) unlink(path.c_str());
  if (code == EEXIST) throw InputError("{} exists already, and is left as it is", path.string());
  throw Error("cannot write {}: {}", path.string(), system_message(code));
}

}  // namespace

std::string key_text(std::string_view key) {
  std::string text;
  for (const char byte : key) text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return text;
}

std::optional<std::string> parse_key(std::string_view text) {
  std::string key(kKeyBytes, '\0');
  if (text.size() != 2 * kKeyBytes || sodium_hex2bin(bytes_of(key), key.size(), text.data(),
                                                     text.size(), nullptr, nullptr, nullptr) != 0)
    return std::nullopt;
  return key;
}

KeyPair KeyPair::generate() {
  if (sodium_init() < 0) throw Error("there is no source of random numbers");
  std::string secret(kKeyBytes, '\0');
  randombytes_buf(secret.data(), secret.size());
  return from_secret(std::move(secret));
}

KeyPair KeyPair::read(const Path& file) {
  // A message would repeat it, perhaps into a log.
  if (file.string().starts_with(kSecretMark))
    throw InputError("name the secret key's file, not the key itself");
  const std::string whole = read_text_file(file, kLongestKeyFile);
  const std::string_view text = trim(whole);
  const auto secret =
      text.starts_with(kSecretMark) ? parse_key(text.substr(kSecretMark.size())) : std::nullopt;
  if (!secret)
    throw InputError("{} is not a secret key; 'tuneyard keygen NAME' writes one to NAME.key",
                     file.string());
  using std::filesystem::perms;
  if ((std::filesystem::status(file).permissions() & perms::others_read) != perms::none)
    log(LogLevel::Warning, "anyone can read the secret key in {}; chmod 600 it", file.string());
  return from_secret(*secret);
}

void KeyPair::write(const Path& secret_file, const Path& public_file) const {
  write_new_file(secret_file, fmt::format("{}{}\n", kSecretMark, key_text(secret_key)), 0600);
  try {
    write_new_file(public_file, key_text(public_key) + "\n", 0644);
  } catch (const Error&) {
    unlink(secret_file.c_str());
    throw;
  }
}

std::string read_public_key(const std::string& given) {
  if (auto key = parse_key(given)) return std::move(*key);
  if (given.starts_with(kSecretMark))
    throw InputError("a secret key was given in place of a public one");
  const std::string text = read_text_file(given, kLongestKeyFile);
  if (auto key = parse_key(trim(text))) return std::move(*key);
  throw InputError("{} {}; 'tuneyard keygen NAME' writes one to NAME.pub", given,
                   text.starts_with(kSecretMark) ? "holds a secret key, not a public one"
                                                 : "is not a public key");
}

}  // namespace tuneyard
