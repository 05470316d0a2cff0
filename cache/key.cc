#include "cache/key.h"

#include "kernels/mapper.h"

namespace tuneyard {
namespace {

using Fields = std::map<std::string, std::string>;

Fields case_fields(const Key& key) {
  Fields fields{{"types", key.signature.types},
                {"shapes", key.signature.shapes},
                {"strides", key.signature.strides},
                {"scalars", key.signature.scalars},
                {"timing", std::string(name_of(key.timing))}};
  for (const auto& [name, value] : key.hardware.fields()) fields["hardware " + name] = value;
  return fields;
}

Fields version_fields(const Key& key) {
  return {{"compiler", key.compiler}, {"generator", std::to_string(key.generator)}};
}

// Empty fields are left out, so that a new one can be added without changing earlier keys.
std::string digest_of(const Fields& fields) {
  std::string text;
  for (const auto& [name, value] : fields) {
    if (!value.empty()) text += fmt::format("{}:{}{}:{}", name.size(), name, value.size(), value);
  }
  return digest(text);
}

}  // namespace

Key Key::of(const Analysis& analysis, const Device& device, Timing timing) {
  return {analysis.structure, signature_of(analysis.kernel),
          device.hardware,    timing,
          device.compiler,    kGeneratorVersion};
}

std::string Key::prefix() const {
  return fmt::format("{}/{}/", structure, digest_of(case_fields(*this)));
}
std::string Key::id() const { return prefix() + digest_of(version_fields(*this)); }

std::string Key::workload_id() const {
  const std::string anywhere = Key{structure, signature, {}, timing}.prefix();
  return anywhere.substr(0, anywhere.size() - 1);
}

bool is_key_id(std::string_view text) {
  for (size_t i = 0; i < text.size(); ++i) {
    const bool is_digit = (text[i] >= '0' && text[i] <= '9') || (text[i] >= 'a' && text[i] <= 'f');
    if (i % (kDigestLength + 1) == kDigestLength ? text[i] != '/' : !is_digit) return false;
  }
  return text.size() == kKeyIdLength;
}

std::vector<std::string> differences(const Key& stored, const Key& wanted) {
  std::map<std::string, std::pair<std::string, std::string>> both;
  for (const auto fields : {case_fields, version_fields}) {
    for (const auto& [name, value] : fields(stored)) both[name].first = value;
    for (const auto& [name, value] : fields(wanted)) both[name].second = value;
  }
  std::vector<std::string> found;
  for (const auto& [name, values] : both) {
    const auto shown = [&](const std::string& value) {
      return value.empty() ? (name == "strides" ? "dense" : "none") : value;
    };
    if (values.first != values.second) {
      found.push_back(
          fmt::format("{} {} instead of {}", name, shown(values.first), shown(values.second)));
    }
  }
  return found;
}

}  // namespace tuneyard
