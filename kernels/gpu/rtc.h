// NVRTC and hipRTC are called alike.
#pragma once

#include <string>
#include <vector>

#include "kernels/gpu/dialect.h"
#include "support/error.h"

namespace tuneyard::gpu {

/// One compiled program, in a process that ends soon after. `Api` has the vendor's types and
/// functions under the names that are used here.
template <typename Api>
class RtcProgram {
 public:
  /// Throws Error with what the compiler said.
  RtcProgram(const Api& api, const std::string& source, const std::vector<std::string>& flags)
      : api_(api) {
    std::vector<const char*> words;
    words.reserve(flags.size());
    for (const std::string& flag : flags) words.push_back(flag.c_str());
    check(api.create(&program_, source.c_str(), "kernel", 0, nullptr, nullptr));
    const auto result = api.compile(program_, static_cast<int>(words.size()), words.data());
    log_ = text(api.log_size, api.log);
    check(result);
  }

  const std::string& log() const { return log_; }

  /// What a pair of the API's functions gives.
  template <typename Measure, typename Fetch>
  std::string bytes(Measure measure, Fetch fetch) const {
    size_t size = 0;
    check(measure(program_, &size));
    // hipRTC 5 leaves the final zero out of a log's size.
    std::string result(size + 1, '\0');
    if (size > 0) check(fetch(program_, result.data()));
    result.resize(size);
    return result;
  }

  template <typename Measure, typename Fetch>
  std::string text(Measure measure, Fetch fetch) const {
    std::string result = bytes(measure, fetch);
    std::erase(result, '\0');
    return result;
  }

 private:
  void check(Api::Result result) const {
    if (result != Api::kSuccess) throw Error("{}\n{}", api_.describe(result), log_);
  }

  const Api& api_;
  Api::Program program_{};
  std::string log_;
};

}  // namespace tuneyard::gpu
