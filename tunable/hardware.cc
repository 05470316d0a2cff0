#include "tunable/hardware.h"

#include <algorithm>

#include "support/error.h"
#include "support/hash.h"
#include "support/text.h"

namespace tuneyard {
std::vector<std::pair<std::string_view, std::string_view>> HardwareClass::field_views() const {
  using Field = std::pair<std::string_view, std::string_view>;
  std::vector<Field> all;
  all.reserve(capability.size() + speed.size() + 1);
  std::ranges::set_union(
      capability, speed, std::back_inserter(all), {},
      [](const auto& field) -> std::string_view { return field.first; },
      [](const auto& field) -> std::string_view { return field.first; });
  std::erase_if(all, [](const Field& field) { return field.first == "backend"; });
  all.emplace(std::ranges::lower_bound(all, "backend", {}, &Field::first), "backend", backend);
  return all;
}

std::map<std::string, std::string> HardwareClass::fields() const {
  std::map<std::string, std::string> all;
  for (const auto& [name, value] : field_views()) all.emplace(name, value);
  return all;
}

std::string HardwareClass::id() const {
  std::string text;
  for (const auto& [name, value] : fields()) text += digest(name) + digest(value);
  return digest(text);
}

std::string HardwareClass::describe() const {
  std::map<std::string, std::string> all = fields();
  std::vector<std::string> details;
  if (all.contains("isa")) details.push_back(all["isa"]);
  if (is_gpu()) {
    for (const char* name : {"architecture", "power_limit", "power_mode"}) {
      if (all.contains(name)) details.push_back(all[name]);
    }
  }
  if (all.contains("threads"))
    details.push_back(all["threads"] + (all["threads"] == "1" ? " thread" : " threads"));
  if (details.empty()) return fmt::format("{}: {}", backend, all["model"]);
  return fmt::format("{}: {} ({})", backend, all["model"], join(details));
}

std::string Device::id() const { return digest(hardware.id() + compiler); }

bool Device::matches(std::string_view selector) const {
  if (selector.size() >= kDigestLength &&
      (selector == hardware.id() || selector.find(id()) != std::string_view::npos))
    return true;
  const std::string wanted = lowercase(selector);
  if (wanted == "all" || std::ranges::count(labels, selector) > 0) return true;
  if (wanted == "cpu" || is_gpu_backend(wanted)) return wanted == hardware.backend;
  if (hardware.is_gpu() && hardware.fields()["architecture"] == wanted) return true;
  const auto model = hardware.speed.find("model");
  return model != hardware.speed.end() &&
         lowercase(model->second).find(wanted) != std::string::npos;
}

std::optional<std::string_view> Device::version_of(std::string_view software) const {
  const std::string prefix = lowercase(software) + "=";
  for (const std::string_view label : labels) {
    if (!software.empty() && label.starts_with(prefix)) return label.substr(prefix.size());
  }
  return std::nullopt;
}

void Device::set_version(std::string_view software, std::optional<std::string_view> version) {
  const std::string prefix = lowercase(software) + "=";
  std::erase_if(labels, [&](const std::string& label) { return label.starts_with(prefix); });
  if (version) labels.push_back(prefix + std::string(*version));
}

std::vector<std::string> backend_names() {
  std::vector<std::string> names(kGpuBackends.begin(), kGpuBackends.end());
  names.insert(names.begin(), "cpu");
  return names;
}

}  // namespace tuneyard
