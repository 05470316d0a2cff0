#include "tunable/tunable.h"

#include "support/text.h"
#include "tunable/builder.h"
#include "tunable/planner.h"

namespace tuneyard {
namespace {

/// Never destroyed, since threads may still be using it when the process ends.
std::deque<Kind>& kinds() {
  static auto* const all = new std::deque<Kind>;
  return *all;
}

}  // namespace

bool Kind::runs_on(const Device& device) const {
  return (device.kinds.empty() || std::ranges::count(device.kinds, name) > 0) &&
         (!is_users_code || device.takes_users_code()) &&
         (library.empty() || device.version_of(library));
}

void register_kind(Kind kind) { kinds().push_back(std::move(kind)); }

const std::deque<Kind>& registered_kinds() { return kinds(); }

const Kind& kind_of(const Workload& workload) {
  const auto found = std::ranges::find(kinds(), workload.kind, &Kind::name);
  if (found != kinds().end()) return *found;
  throw InputError("this release of Tuneyard has no kind of workload called '{}'",
                   printable(workload.kind));
}

std::unique_ptr<Builder> Tunable::builder(const BuildContext& context) const {
  return std::make_unique<Builder>(context);
}

std::unique_ptr<Planner> Tunable::planner(const Device& /*device*/,
                                          const Budget& /*budget*/) const {
  return nullptr;
}

std::string Tunable::title_as(const std::string& name) const {
  return title_of(name, workload_.sizes, workload_.scalars);
}

Workload read_workload(const Path& path) {
  Workload workload{.source = {path}};
  const std::string extension = lowercase(path.extension().string());
  for (const Kind& kind : kinds()) {
    if (!extension.empty() && kind.extension == extension) workload.kind = kind.name;
  }
  if (const auto read = kind_of(workload).read) {
    read(path, workload);
  } else {
    workload.source.text = read_text_file(path, kMaxSourceBytes);
  }
  return workload;
}

void normalise(Workload& workload) {
  if (const auto respell = kind_of(workload).normalise) respell(workload);
}

std::string title_of(std::string name, const std::map<std::string, int64_t>& sizes,
                     const std::map<std::string, std::string>& scalars) {
  constexpr size_t kLongest = 200;
  for (const auto& [size, value] : sizes) name += fmt::format(" {}={}", size, value);
  for (const auto& [scalar, value] : scalars) name += fmt::format(" {}={}", scalar, value);
  return name.substr(0, kLongest);
}

}  // namespace tuneyard
