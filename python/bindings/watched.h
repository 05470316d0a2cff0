#pragma once

#include <nanobind/stl/string.h>

#include <optional>

#include "python/bindings/gil.h"
#include "python/bindings/tensors.h"

namespace tuneyard::python {

/// Runs `body(tensors, watcher)` without the GIL. An exception from `show` or from a signal's
/// handler, such as KeyboardInterrupt, ends a search in good order, and is then raised.
template <typename Body>
auto watched(nb::handle inputs, nb::handle show, const Body& body) {
  const Views views(inputs, "input");
  Gil gil;
  std::optional<nb::python_error> raised;
  const auto in_python = [&](const auto& action) {
    gil.held([&] {
      try {
        if (!raised) action();
      } catch (nb::python_error& error) {
        raised.emplace(std::move(error));
      }
    });
    return raised.has_value();
  };
  const tc::Watcher watcher{
      [&](const std::string& line, bool is_news) { in_python([&] { show(line, is_news); }); },
      [&] {
        return in_python([] {
          if (PyErr_CheckSignals() != 0) throw nb::python_error();
        });
      }};
  std::optional<decltype(body(views.tensors(), watcher))> result;
  try {
    gil.released([&] { result.emplace(body(views.tensors(), watcher)); });
  } catch (const std::exception&) {
    if (!raised) throw;
  }
  if (raised) throw std::move(*raised);
  return std::move(*result);
}

}  // namespace tuneyard::python
