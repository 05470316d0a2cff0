#include "tools/explorer/assets.h"

namespace tuneyard::explorer {
namespace {

const char* type_of(std::string_view name) {
  if (name.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  return name.ends_with(".svg") ? "image/svg+xml" : "text/html; charset=utf-8";
}

}  // namespace

Reply asset(const std::string& name) {
  static const std::map<std::string_view, const char*> files{
#include "embedded/assets.inc"
  };
  const auto found = files.find(name.empty() ? "index.html" : name);
  if (found == files.end()) throw NotFound("there is no '{}' here", name);
  return {found->second, type_of(found->first)};
}

}  // namespace tuneyard::explorer
