#include "kernels/template/source.h"

#include <algorithm>

#include "ir/template/binding.h"
#include "support/text.h"

namespace tuneyard::templates {
namespace {

/// By ScalarType.
constexpr std::array kTypesInC{"_Bool",         "signed char",   "short",          "int",
                               "long",          "unsigned char", "unsigned short", "unsigned",
                               "unsigned long", "_Float16",      "unsigned short", "float",
                               "double"};

// An array goes as void*, so the function may take it as whatever suits it.
std::string glue_for_c(const Template& bound) {
  std::vector<std::string> arguments;
  for (const Argument& each : bound.arguments) {
    const std::string address = fmt::format("tuneyard_tensors[{}]", each.tensor);
    arguments.push_back(
        each.shape
            ? address
            : fmt::format("*(const {}*){}", kTypesInC.at(static_cast<size_t>(each.type)), address));
  }
  return fmt::format(R"(#pragma GCC visibility push(default)
const long tuneyard_scratch_bytes = 0;
const int tuneyard_threads = 1;
int tuneyard_kernel(void* const* tuneyard_tensors, char* tuneyard_scratch, void* tuneyard_parallel,
                    void* tuneyard_pool) {{
  {}({});
  return 0;
}}
#pragma GCC visibility pop
)",
                     bound.entry, join(arguments, ",\n      "));
}

/// As `tuneyard_kind` below has it.
int64_t kind_of(const Argument& argument) {
  if (argument.shape) return 0;
  return argument.type >= ScalarType::Float32 ? -bytes_of(argument.type) : bytes_of(argument.type);
}

// A driver takes any bytes for any parameter, so the compiler has to compare them.
std::string glue_for_gpu(const Template& bound, const gpu::Geometry& geometry) {
  Shape kinds;
  std::vector<std::string> wanted;
  for (const Argument& each : bound.arguments) {
    if (each.passing == Argument::Passing::Symbol) continue;
    kinds.push_back(kind_of(each));
    wanted.push_back(fmt::format("{}{} {}", name_of(each.type), each.shape ? "*" : "", each.name));
  }
  Shape numbers(geometry.grid.begin(), geometry.grid.end());
  numbers.insert(numbers.end(), geometry.block.begin(), geometry.block.end());
  numbers.push_back(geometry.shared_bytes);
  const bool needs_instance = bound.entry.find('<') != std::string::npos;
  return fmt::format(
      R"(typedef decltype({0}) tuneyard_entry;
template <class tuneyard_T> struct tuneyard_kind {{ enum {{ tuneyard_is = sizeof(tuneyard_T) }}; }};
template <class tuneyard_T> struct tuneyard_kind<tuneyard_T*> {{ enum {{ tuneyard_is = 0 }}; }};
template <> struct tuneyard_kind<float> {{ enum {{ tuneyard_is = -4 }}; }};
template <> struct tuneyard_kind<double> {{ enum {{ tuneyard_is = -8 }}; }};
template <int...> struct tuneyard_kinds {{ enum {{ tuneyard_fit = 0 }}; }};
template <> struct tuneyard_kinds<{1}> {{ enum {{ tuneyard_fit = 1 }}; }};
template <class> struct tuneyard_takes;
template <class... tuneyard_T> struct tuneyard_takes<void(tuneyard_T...)>
    : tuneyard_kinds<tuneyard_kind<tuneyard_T>::tuneyard_is...> {{}};
static_assert(tuneyard_takes<tuneyard_entry>::tuneyard_fit != 0,
              "the kernel's parameters are not the template's arguments: {2}");
extern "C" {{
__device__ long long {3}[] = {{{4}}};
{5}}}
)",
      bound.entry, join(kinds), join(wanted), kGeometryName, join(numbers),
      needs_instance
          ? fmt::format("__device__ tuneyard_entry* tuneyard_instance = {};\n", bound.entry)
          : "");
}

}  // namespace

std::string harmless(std::string text) {
  const auto is_risky = [](char c) {
    return (c >= 0 && c < ' ') || c == '"' || c == '\\' || c == '*';
  };
  std::ranges::replace_if(text, is_risky, '_');
  return text;
}

std::string defines_for(const Template& bound, const Configuration& configuration) {
  std::string lines;
  for (size_t i = 0; i < configuration.size(); ++i) {
    lines +=
        fmt::format("#define {} {}\n", bound.parameters[i].name, definition_of(configuration[i]));
  }
  for (const auto& [name, formula] : bound.defines) {
    const Value value = formula.evaluate(configuration);
    try {
      lines += fmt::format("#define {} {}\n", name, definition_of(value));
    } catch (const InputError& error) {
      formula.fail(error.what());
    }
  }
  if (!bound.defines_launch) return lines;
  const gpu::Geometry geometry = geometry_of(*bound.launch, configuration);
  for (const auto& [stem, extents] :
       {std::pair("block_size_", geometry.block), std::pair("grid_size_", geometry.grid)}) {
    for (size_t axis = 0; axis < extents.size(); ++axis) {
      const std::string name = fmt::format("{}{}", stem, "xyz"[axis]);
      if (std::ranges::count(bound.parameters, name, &TuningParameter::name) == 0)
        lines += fmt::format("#define {} {}\n", name, extents.at(axis));
    }
  }
  return lines;
}

gpu::Geometry geometry_of(const Launch& launch, const Configuration& configuration) {
  gpu::Geometry geometry;
  for (size_t axis = 0; axis < geometry.grid.size(); ++axis) {
    geometry.grid.at(axis) = launch.grid.at(axis).whole_number(1, INT32_MAX, configuration);
    geometry.block.at(axis) = launch.block.at(axis).whole_number(1, INT32_MAX, configuration);
  }
  geometry.shared_bytes = launch.shared_bytes.whole_number(0, INT32_MAX, configuration);
  return geometry;
}

std::string source_for(const Template& bound, const Configuration& configuration) {
  return fmt::format("{}#line 1 \"{}\"\n{}\n\n#line 1 \"the call of {}\"\n{}",
                     defines_for(bound, configuration), harmless(bound.source),
                     bound.files.at(bound.source).bytes, bound.entry,
                     bound.launch ? glue_for_gpu(bound, geometry_of(*bound.launch, configuration))
                                  : glue_for_c(bound));
}

}  // namespace tuneyard::templates
