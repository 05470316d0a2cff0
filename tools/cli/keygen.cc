#include <nlohmann/json.hpp>

#include "protocol/keys.h"
#include "support/error.h"
#include "tools/cli/commands.h"
#include "tools/cli/output.h"

namespace tuneyard::cli {

Exit keygen(const Arguments& arguments) {
  if (!Path(arguments.file).has_filename())
    throw InputError("'{}' is not a name for the key's files", arguments.file);
  const std::string secret_file = arguments.file + ".key";
  const std::string public_file = arguments.file + ".pub";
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

}  // namespace tuneyard::cli
