// Any bytes are a message or an error, and a message comes back the same from a second trip. With a
// checksum added, the same bytes also go to the decoders of stored records.
#include "cache/records.h"
#include "protocol/messages.h"

namespace tuneyard {
namespace {

template <typename Decode>
void try_decoding(const std::string& bytes, Decode decoder) {
  std::string canonical;
  try {
    canonical = encode(decoder(bytes));
  } catch (const Error&) {
    return;
  }
  invariant(encode(decoder(canonical)) == canonical, "a second trip changed it");
}

}  // namespace
}  // namespace tuneyard

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  using namespace tuneyard;
  try_decoding({bytes, size}, decode);
  const std::string sealed = seal({bytes, size});
  try_decoding(sealed, decode_winner);
  try_decoding(sealed, decode_trial);
  try_decoding(sealed, decode_workload);
  try_decoding(sealed, decode_job);
  return 0;
}
