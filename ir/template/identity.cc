#include "ir/template/identity.h"

#include <algorithm>
#include <set>

#include "ir/template/contents.h"
#include "support/hash.h"
#include "support/text.h"

namespace tuneyard::templates {
namespace {

/// Each part goes in with its length, so that none can pass for its neighbour.
class Digester {
 public:
  void add(std::initializer_list<std::string_view> parts) {
    for (const std::string_view part : parts) text_ += fmt::format("{}:{}", part.size(), part);
    text_ += '\n';
  }
  std::string result() const { return digest(text_); }

 private:
  std::string text_;
};

std::string unspaced(const Formula& formula) {
  std::string text = formula.text();
  if (text.find_first_of("'\"") == std::string::npos)
    std::erase_if(text, [](char c) { return c == ' ' || c == '\t' || c == '\n' || c == '\r'; });
  return text;
}

std::string digest_of(const Attachment& file) {
  return file.path.empty() ? digest(file.bytes) : file.digest;
}

std::string word_for(const Template& bound, const Contents& contents) {
  if (contents.formula) return unspaced(*contents.formula);
  return contents.file.empty() ? "" : digest_of(bound.files.at(contents.file));
}

std::string word_for(const StatedTolerance& tolerance) {
  return fmt::format("{} {} {}", tolerance.relative.value_or(-1), tolerance.absolute.value_or(-1),
                     tolerance.is_total);
}

void add_code(const Template& bound, Digester& all) {
  all.add({"template", bound.entry, digest_of(bound.files.at(bound.source))});
  const std::vector<std::string> data = bound.data_files();
  for (const auto& [name, file] : bound.files) {
    if (name != bound.source && std::ranges::count(data, name) == 0)
      all.add({"file", name, digest_of(file)});
  }
  for (const std::string& each : bound.includes) all.add({"include", each});
  for (const auto& [backend, flags] : bound.flags) {
    for (const std::string& flag : flags) all.add({"flag", backend, flag});
  }
  std::set<std::string> macros;
  for (const TuningParameter& each : bound.parameters) macros.insert(each.name);
  for (const auto& [name, formula] : bound.defines) macros.insert(name + "=" + unspaced(formula));
  for (const std::string& each : macros) all.add({"define", each});
  if (!bound.launch) return;
  for (const Formula& extent : bound.launch->grid) all.add({"grid", unspaced(extent)});
  for (const Formula& extent : bound.launch->block) all.add({"block", unspaced(extent)});
  all.add({"shared", unspaced(bound.launch->shared_bytes)});
}

/// What is not stated comes from the default configuration, so that is part of the reference.
void add_trusted(const Template& bound, std::map<std::string, Value> trusted, Digester& all) {
  const bool is_whole = trusted.size() == bound.parameters.size();
  Configuration preferred(bound.parameters.size());
  for (size_t i = 0; i < preferred.size(); ++i)
    trusted.emplace(bound.parameters[i].name, preferred[i] = bound.parameters[i].preferred);
  for (const auto& [name, value] : trusted) all.add({"trusted", name, value.in_c()});
  const auto is_broken = [&](const Formula& each) { return each.shortfall(preferred) > 0; };
  // The default is then searched for, and any value or constraint may move it.
  if (!is_whole && std::ranges::any_of(bound.constraints, is_broken))
    all.add({"within", space_of(bound)});
}

}  // namespace

std::string structure_of(const Template& bound) {
  Digester all;
  add_code(bound, all);
  for (const Argument& each : bound.arguments) {
    const bool is_symbol = each.passing != Argument::Passing::Parameter;
    all.add(
        {fmt::format("{} {} {} {}", each.shape ? "array" : "scalar", static_cast<int>(each.access),
                     static_cast<int>(each.passing), each.is_checked),
         is_symbol ? each.name : "", each.values, each.shape ? word_for(bound, each.start) : "",
         word_for(bound, each.expected), word_for(each.tolerance)});
  }
  if (const auto& def = bound.def)
    all.add({"def", def->structure, join(Shape(def->arguments.begin(), def->arguments.end()))});
  if (bound.trusted) add_trusted(bound, *bound.trusted, all);
  return all.result();
}

// Integers stand with the shapes, since they mostly are sizes, and nearby shapes share winners.
Signature signature_of(const Template& bound, const Kernel& interface) {
  std::vector<std::string> types;
  std::vector<std::string> shapes;
  std::vector<std::string> scalars;
  for (int i = 0; const Argument& argument : bound.arguments) {
    types.emplace_back(name_of(argument.type));
    if (argument.shape) {
      shapes.push_back(fmt::format("({})", join(interface.tensors[argument.tensor].shape, ",")));
    } else if (const auto& formula = argument.start.formula) {
      const Scalar value = element_of(*formula, 0, argument.type);
      if (!is_float(argument.type) && !formula->names().empty() && value.integer > 0) {
        shapes.push_back(std::to_string(value.integer));
      } else {
        scalars.push_back(is_float(argument.type) ? fmt::format("#{}={}", i, value.real)
                                                  : fmt::format("#{}={}", i, value.integer));
      }
    }
    ++i;
  }
  Shape sizes;
  for (const auto& [name, size] : bound.sizes) sizes.push_back(size);
  if (!sizes.empty()) shapes.push_back(fmt::format("sizes ({})", join(sizes, ",")));
  for (const auto& [name, list] : bound.constants) {
    for (const Value& each : list.items()) shapes.push_back(each.show());
  }
  return {join(types, " "), join(shapes, " "), "", join(scalars, " ")};
}

std::string space_of(const Template& bound) {
  std::set<std::string> parts;
  for (const TuningParameter& each : bound.parameters) {
    for (const Value& value : each.values) parts.insert(each.name + "=" + value.in_c());
  }
  for (const Formula& constraint : bound.constraints) parts.insert("if " + unspaced(constraint));
  Digester all;
  for (const std::string& part : parts) all.add({part});
  return all.result();
}

}  // namespace tuneyard::templates
