#include "kernels/template/gpu_module.h"

#include <cxxabi.h>

#include <memory>

#include "kernels/elf.h"
#include "kernels/gpu/module.h"
#include "kernels/template/source.h"

namespace tuneyard::templates {
namespace {

/// Without its result, its template arguments and its parameters.
std::string bare_name(std::string name) {
  if (name.starts_with("void ")) name.erase(0, name.find(' ') + 1);
  return name.substr(0, name.find_first_of("<("));
}

std::string demangled(const std::string& symbol) {
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return name && symbol.starts_with("_Z") ? name.get() : symbol;
}

}  // namespace

std::string symbol_of(const std::string& entry, std::string_view binary) {
  std::string found;
  for (const std::string& symbol : function_symbols(binary)) {
    if (bare_name(demangled(symbol)) != bare_name(entry)) continue;
    if (!found.empty()) {
      throw Error("both {} and {} could be {}; leave the other instances out of the source",
                  demangled(found), demangled(symbol), entry);
    }
    found = symbol;
  }
  return found.empty() ? entry : found;
}

GpuModule::GpuModule(gpu::Context& context, const Path& binary, const Template& bound,
                     const Kernel& interface)
    : context_(context),
      bound_(bound),
      interface_(interface),
      image_(read_file(binary, gpu::kMaxBinaryBytes)),
      module_(context.load(image_)) {
  static_assert(sizeof geometry_ == 7 * sizeof(int64_t));
  context.download(&geometry_, context.variable(module_, kGeometryName).first, sizeof geometry_);
  kernel_ = context.kernel(module_, symbol_of(bound.entry, image_), geometry_.shared_bytes);
  for (const Argument& each : bound.arguments) {
    if (each.passing == Argument::Passing::Parameter) continue;
    try {
      const auto [address, bytes] = context.variable(module_, each.name);
      if (bytes < interface.tensors[each.tensor].bytes())
        throw Error("the kernel's variable '{}' has only {} bytes", each.name, bytes);
      symbols_.emplace_back(each.tensor, address);
    } catch (const DriverError&) {
      // One that is a parameter too need only be a variable in the configurations that use it so.
      if (each.passing == Argument::Passing::Symbol) throw;
    }
  }
}

std::function<void()> GpuModule::bind(std::vector<void*> on_device,
                                      const std::function<const std::byte*(int)>& on_host) {
  for (const auto& [tensor, address] : symbols_)
    context_.copy(address, on_device[tensor], interface_.tensors[tensor].bytes());
  const auto addresses = std::make_shared<std::vector<void*>>(std::move(on_device));
  std::vector<void*> places;
  for (const Argument& each : bound_.arguments) {
    if (each.passing == Argument::Passing::Symbol) continue;
    places.push_back(each.shape ? static_cast<void*>(&addresses->at(each.tensor))
                                : const_cast<std::byte*>(on_host(each.tensor)));
  }
  return
      [this, addresses, places]() mutable { context_.launch(kernel_, geometry_, places.data()); };
}

}  // namespace tuneyard::templates
