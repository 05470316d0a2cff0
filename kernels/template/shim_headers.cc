#include "kernels/template/shim_headers.h"

#include <fmt/core.h>

#include <cstdint>
#include <limits>
#include <numbers>

namespace tuneyard::templates {
namespace {

// The wide ones are as hipRTC has them built in, and as cuda/std declares them.
constexpr const char* kIntegerTypes = R"(#pragma once
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned uint32_t;
typedef unsigned long long uint64_t;
#ifdef __CUDACC_RTC__
typedef long long intptr_t;
typedef unsigned long long uintptr_t;
#else
typedef long intptr_t;
typedef unsigned long uintptr_t;
#endif
)";

constexpr const char* kIntegersInStd = R"(#include "stdint.h"
namespace std {
using ::int8_t; using ::int16_t; using ::int32_t; using ::int64_t; using ::intptr_t;
using ::uint8_t; using ::uint16_t; using ::uint32_t; using ::uint64_t; using ::uintptr_t;
}
)";

/// The vendors' own headers have some of these too.
std::string define(std::string_view name, std::string_view value) {
  return fmt::format("#ifndef {0}\n#define {0} {1}\n#endif\n", name, value);
}

template <typename Integer>
std::string limits_of(std::string_view stem, std::string_view unsigned_stem,
                      std::string_view ending) {
  const auto most = std::numeric_limits<Integer>::max();
  const auto unsigned_most = std::numeric_limits<std::make_unsigned_t<Integer>>::max();
  return define(fmt::format("{}_MAX", stem), fmt::format("{:d}{}", most, ending)) +
         define(fmt::format("{}_MIN", stem), fmt::format("(-{}_MAX - 1)", stem)) +
         define(
             fmt::format("{}_MAX", unsigned_stem),
             fmt::format("{:d}{}{}", unsigned_most, sizeof most < sizeof(int) ? "" : "U", ending));
}

template <typename Float>
std::string limits_of(std::string_view stem, std::string_view ending) {
  using Limits = std::numeric_limits<Float>;
  std::string text;
  for (const auto& [name, value] :
       {std::pair("MAX", Limits::max()), std::pair("MIN", Limits::min()),
        std::pair("EPSILON", Limits::epsilon()), std::pair("TRUE_MIN", Limits::denorm_min())})
    text += define(fmt::format("{}_{}", stem, name), fmt::format("{}{}", value, ending));
  for (const auto& [name, value] :
       {std::pair("MANT_DIG", Limits::digits), std::pair("DIG", Limits::digits10),
        std::pair("MAX_EXP", Limits::max_exponent), std::pair("MIN_EXP", Limits::min_exponent)})
    text += define(fmt::format("{}_{}", stem, name), fmt::format("({})", value));
  return text;
}

std::string implicit_header() {
  namespace is = std::numbers;
  std::string text = define("CHAR_BIT", "8") + limits_of<signed char>("SCHAR", "UCHAR", "") +
                     limits_of<short>("SHRT", "USHRT", "") + limits_of<int>("INT", "UINT", "") +
                     limits_of<long>("LONG", "ULONG", "L") +
                     limits_of<long long>("LLONG", "ULLONG", "LL");
  // NVRTC lacks the built-in functions, and Clang takes no such quotient for a constant.
  text += "#ifdef __CUDACC_RTC__\n" + define("INFINITY", "(1.0f / 0.0f)") +
          define("NAN", "(0.0f / 0.0f)") + "#endif\n";
  text += define("INFINITY", "__builtin_huge_valf()") + define("NAN", "__builtin_nanf(\"\")") +
          define("HUGE_VALF", "INFINITY") + define("HUGE_VAL", "((double)INFINITY)");
  for (const auto& [name, value] :
       {std::pair("E", is::e), std::pair("LOG2E", is::log2e), std::pair("LOG10E", is::log10e),
        std::pair("LN2", is::ln2), std::pair("LN10", is::ln10), std::pair("PI", is::pi),
        std::pair("PI_2", is::pi / 2), std::pair("PI_4", is::pi / 4), std::pair("1_PI", is::inv_pi),
        std::pair("2_PI", 2 * is::inv_pi), std::pair("2_SQRTPI", 2 * is::inv_sqrtpi),
        std::pair("SQRT2", is::sqrt2), std::pair("SQRT1_2", is::sqrt2 / 2)})
    text += define(fmt::format("M_{}", name), fmt::format("{}", value));
  return text;
}

}  // namespace

std::map<std::string, std::string> shim_headers() {
  std::map<std::string, std::string> headers{{kImplicitHeader, implicit_header()},
                                             {"cstdint", kIntegersInStd}};
  for (const char* name :
       {"cuda.h", "cuda_runtime.h", "device_launch_parameters.h", "hip/hip_runtime.h", "math.h",
        "cmath", "stdio.h", "cstdio", "stdlib.h", "cstdlib", "stddef.h", "cstddef", "limits.h",
        "climits", "assert.h", "cassert"})
    headers[name] = "";
  headers["stdint.h"] = kIntegerTypes + limits_of<int8_t>("INT8", "UINT8", "") +
                        limits_of<int16_t>("INT16", "UINT16", "") +
                        limits_of<int32_t>("INT32", "UINT32", "") +
                        limits_of<int64_t>("INT64", "UINT64", "LL");
  headers["float.h"] = headers["cfloat"] =
      limits_of<float>("FLT", "f") + limits_of<double>("DBL", "");
  return headers;
}

}  // namespace tuneyard::templates
