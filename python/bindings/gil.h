#pragma once

#include <cxxabi.h>
#include <unistd.h>

#include <exception>

#include "python/bindings/bindings.h"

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

}  // namespace tuneyard::python
