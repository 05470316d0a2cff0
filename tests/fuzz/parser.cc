// Any text is either a kernel or bad input, all the way from the parser to the cache key.
#include "ir/parser.h"

#include <array>

#include "ir/analysis.h"
#include "support/random.h"

namespace tuneyard {
namespace {

void analyse_each_def(const Source& source) {
  constexpr std::array<int64_t, 8> kSizes{1, 2, 3, 7, 16, 100, 65537, INT32_MAX};
  Random random(source.text.size());
  for (const syntax::Def& parsed : parse(source)) {
    Workload workload{source, parsed.name.text};
    for (const syntax::Parameter& input : parsed.inputs) {
      for (const syntax::Dimension& dimension : input.dimensions) {
        const size_t choice = random.below(random.chance(0.9) ? 6 : kSizes.size());
        if (dimension.literal == 0) workload.sizes[dimension.name.text] = kSizes.at(choice);
      }
    }
    signature_of(analyse(workload).kernel);
  }
}

}  // namespace
}  // namespace tuneyard

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  try {
    tuneyard::analyse_each_def({"fuzz.tc", {bytes, size}});
  } catch (const tuneyard::InputError&) {  // NOLINT(bugprone-empty-catch)
  }
  return 0;
}
