#include "kinds/graph/weight_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "kinds/graph/inputs.h"
#include "support/numbers.h"
#include "support/text.h"

namespace tuneyard {

std::map<int, MappedBytes> make_up_in_file(const graph::Graph& graph,
                                           const std::vector<int>& positions, Random& random) {
  constexpr int64_t kAlignmentInFile = 64;
  if (positions.empty()) return {};
  std::string name = environment("TMPDIR").value_or("/tmp") + "/tuneyard-weights-XXXXXX";
  const Descriptor file(mkostemp(name.data(), O_CLOEXEC));
  const auto check = [&](bool is_done) {
    if (!is_done) throw Error("cannot write {}: {}", name, system_message(errno));
  };
  check(file.get() >= 0);
  const std::shared_ptr<void> tidy(nullptr, [&](void* /*none*/) { unlink(name.c_str()); });
  std::map<int, int64_t> offsets;
  int64_t end = 0;
  for (const int position : positions) {
    const int root = graph.weights.at(position);
    const auto tensor = make_up(graph.values[root], host_memory(), random);
    const auto bytes = static_cast<size_t>(graph.values[root].bytes());
    offsets[root] = round_up(end, kAlignmentInFile);
    check(write_all(file.get(), std::string(offsets[root] - end, '\0')) &&
          write_all(file.get(), {reinterpret_cast<const char*>(tensor->on_host()), bytes}));
    end = offsets[root] + graph.values[root].bytes();
  }
  const MappedBytes whole = map_privately(file, end);
  std::map<int, MappedBytes> all;
  for (const auto& [root, offset] : offsets) all[root] = {whole, whole.get() + offset};
  return all;
}

}  // namespace tuneyard
