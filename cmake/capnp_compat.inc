// Cap'n Proto 0.9 relies on a C++20 rule that was since tightened (P2468), so Clang 16 and GCC 13
// reject its headers unless these two exist.
#pragma once

#include <capnp/common.h>

#if CAPNP_VERSION < 10000
namespace kj {
inline bool operator==(const char* a, const StringPtr& b) { return b.operator==(a); }
inline bool operator!=(const char* a, const StringPtr& b) { return b.operator!=(a); }
}  // namespace kj
#endif
