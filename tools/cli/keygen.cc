#include <nlohmann/json.hpp>

#include "protocol/keys.h"
#include "support/error.h"
#include "tools/cli/arguments.h"
#include "tools/cli/output.h"

namespace tuneyard::cli {
namespace {

struct KeygenArguments : CommonArguments {
  Text name =
      parser.text("name", "NAME", "The files are NAME.key and NAME.pub", {.required = true});
};

Exit keygen(const KeygenArguments& arguments) {
  if (!Path(arguments.name).has_filename())
    throw InputError("'{}' is not a name for the key's files", arguments.name);
  const std::string secret_file = arguments.name + ".key";
  const std::string public_file = arguments.name + ".pub";
  const KeyPair pair = KeyPair::generate();
  pair.write(secret_file, public_file);
  if (arguments.json) {
    print_document({{"public_key", key_text(pair.public_key)},
                    {"secret_file", secret_file},
                    {"public_file", public_file}});
    return Exit::Done;
  }
  say(key_text(pair.public_key));
  if (!arguments.quiet)
    tell(fmt::format("wrote the secret key to {}, and this public one to {}", secret_file,
                     public_file));
  return Exit::Done;
}

}  // namespace

void add_keygen(const Parser& parser) {
  parser.command(
      "keygen", keygen, "Make a key pair, for a coordinator or a peer of one",
      "tuneyard keygen tuner\n"
      "tuneyard keygen box\n"
      "echo \"$(cat box.pub) worker\" >> allowed\n"
      "tuneyard coordinator --listen tcp://0.0.0.0:5555 --key tuner.key --allow allowed\n"
      "tuneyard worker --coordinator tcp://tuner:5555 --coordinator-key tuner.pub --key box.key");
}

}  // namespace tuneyard::cli
