// Exceptions, which cross the bridge as text.
#pragma once

#include <c10/util/Exception.h>

#include <stdexcept>
#include <string>

#include "executor/aten/module/bridge.h"

namespace tuneyard::aten::bridge {

template <typename... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  throw std::runtime_error(c10::str(parts...));
}

/// Of the exception in flight.
inline std::string current_message() {
  try {
    throw;
  } catch (const c10::Error& error) {
    return error.what_without_backtrace();
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "an unknown exception";
  }
}

inline const char* until_next_call(std::string text) {
  thread_local std::string kept;
  kept = std::move(text);
  return kept.c_str();
}

template <typename Action>
Failure attempt(const Action& action) {
  try {
    action();
    return nullptr;
  } catch (...) {
    return until_next_call(current_message());
  }
}

}  // namespace tuneyard::aten::bridge
