// Calls into the library that let go of Python's global lock.
#pragma once

#include <cxxabi.h>
#include <nanobind/stl/string.h>
#include <unistd.h>

#include <exception>
#include <optional>

#include "python/bindings/bindings.h"
#include "python/bindings/tensors.h"

namespace tuneyard::python {

/// Lets other threads run during a call into the library, and its callbacks run Python.
class Gil {
 public:
  template <typename Body>
  void released(const Body& body) {
    state_ = PyEval_SaveThread();
    const std::exception_ptr error = outcome_of(body);
    take();
    if (error) std::rethrow_exception(error);
  }

  /// Within `released`, and on the same thread.
  template <typename Body>
  void held(const Body& body) {
    take();
    const std::exception_ptr error = outcome_of(body);
    state_ = PyEval_SaveThread();
    if (error) std::rethrow_exception(error);
  }

 private:
  /// An interpreter that is ending makes a daemon thread exit when it asks for the lock. Unwinding
  /// that thread through our frames would abort the process, so it stops where it is.
  [[noreturn]] static void hang() {
    while (true) pause();
  }

  template <typename Body>
  static std::exception_ptr outcome_of(const Body& body) {
    try {
      body();
      return nullptr;
    } catch (const abi::__forced_unwind&) {
      hang();
    } catch (...) {
      return std::current_exception();
    }
  }

  void take() const {
    outcome_of([this] { PyEval_RestoreThread(state_); });
  }

  PyThreadState* state_ = nullptr;
};

/// Runs `body(watcher)` without the GIL. An exception from `show` or from a signal's
/// handler, such as KeyboardInterrupt, ends a search in good order, and is then raised.
template <typename Body>
auto watched(nb::handle show, const Body& body) {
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
  std::optional<decltype(body(watcher))> result;
  try {
    gil.released([&] { result.emplace(body(watcher)); });
  } catch (const std::exception&) {
    if (!raised) throw;
  }
  if (raised) throw std::move(*raised);
  return std::move(*result);
}

/// The same for `body(tensors, watcher)`.
template <typename Body>
auto watched(nb::handle inputs, nb::handle show, const Body& body) {
  const Views views(inputs, "input");
  return watched(show, [&](const tc::Watcher& watcher) { return body(views.tensors(), watcher); });
}

}  // namespace tuneyard::python
