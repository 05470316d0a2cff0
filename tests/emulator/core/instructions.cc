// The instructions that a warp carries out together, and the mathematical functions.
//
// Which thread holds which element is written here as the manuals give it, apart from the
// generator: "Matrix Fragments for mma.m16n8k16", the same for m16n8k8, and "ldmatrix" in NVIDIA's
// PTX ISA, and the general input and output layouts in the matrix chapter of AMD's CDNA ISA.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <vector>

#include "ir/functions.h"
#include "ir/scalar.h"
#include "tests/emulator/core/device_calls.h"
#include "tests/emulator/core/grid.h"

namespace tuneyard::emulator {
namespace {

using Lanes = std::span<void* const>;
using Matrix = std::array<std::array<double, 16>, 16>;

EmulatedFragments& registers_of(void* lane) { return *static_cast<EmulatedFragments*>(lane); }

/// Element `i` of some registers, the lower half of each first.
double element(const unsigned* words, int i, bool is_bfloat16) {
  const auto bits = static_cast<uint16_t>(words[i / 2] >> (i % 2 * 16));
  return load_scalar(&bits, is_bfloat16 ? ScalarType::BFloat16 : ScalarType::Float16).real;
}

void accumulate(float& total, const Matrix& a, const Matrix& b, int row, int column) {
  double sum = total;
  for (int k = 0; k < 16; ++k) sum += a[row][k] * b[k][column];
  total = static_cast<float>(sum);
}

/// NVIDIA's units add `terms` exact products at a time to the accumulator. Each addend is cut off
/// `extra_bits` below the last float32 place of the largest, and the sum is cut to a float32.
struct TensorCore {
  int terms;
  int extra_bits;
  int least_exponent;  ///< Of a factor: that of the type's subnormal numbers.

  void accumulate(float& total, const Matrix& a, const Matrix& b, int row, int column) const {
    for (int first = 0; first < 16; first += terms) {
      std::vector<double> addends{total};
      double exact = total;
      int top = total == 0 ? -133 : std::max(std::ilogb(total), -126);
      for (int k = first; k < first + terms; ++k) {
        exact += addends.emplace_back(a[row][k] * b[k][column]);
        // A product is not normalised, so it counts with the sum of its factors' exponents.
        if (addends.back() != 0 && std::isfinite(exact))
          top = std::max(top, exponent_of(a[row][k]) + exponent_of(b[k][column]));
      }
      total = std::isfinite(exact) ? cut_sum(addends, top) : static_cast<float>(exact);
    }
  }

  int exponent_of(double factor) const { return std::max(std::ilogb(factor), least_exponent); }

  float cut_sum(const std::vector<double>& addends, int top) const {
    const double place = std::ldexp(1.0, top - 23 - extra_bits);
    double sum = 0;
    for (const double each : addends) sum += std::trunc(each / place) * place;
    const auto nearest = static_cast<float>(sum);
    return std::fabs(nearest) > std::fabs(sum) && std::isfinite(nearest)
               ? std::nextafter(nearest, 0.0F)
               : nearest;
  }
};

void need_lanes(Lanes lanes, size_t count) {
  if (lanes.size() != count)
    raise_fault(Status::LaunchFailed, "an instruction for another width of warp");
}

struct Exchanged {
  uint64_t value;
  int bits;
};

void exchange(Lanes lanes, int /*variant*/) {
  std::array<uint64_t, 64> before{};
  for (size_t lane = 0; lane < lanes.size(); ++lane)
    before[lane] = static_cast<Exchanged*>(lanes[lane])->value;
  for (size_t lane = 0; lane < lanes.size(); ++lane) {
    auto& mine = *static_cast<Exchanged*>(lanes[lane]);
    const size_t other = lane ^ mine.bits;
    if (other >= lanes.size())
      raise_fault(Status::LaunchFailed, "a shuffle reaches beyond the warp");
    mine.value = before[other];
  }
}

// Threads 8m to 8m + 7 give the rows of matrix m. Four neighbouring threads get one row of it, or
// one column if it is transposed.
void ldmatrix(Lanes lanes, int transposed) {
  need_lanes(lanes, 32);
  std::array<std::array<uint16_t, 8>, 32> rows{};
  for (int row = 0; row < 32; ++row)
    std::memcpy(&rows[row], read_shared_as_warp(registers_of(lanes[row]).address, 16), 16);
  for (int lane = 0; lane < 32; ++lane) {
    for (int matrix = 0; matrix < 4; ++matrix) {
      const auto at = [&](int half) -> unsigned {
        const int line = lane / 4;
        const int place = lane % 4 * 2 + half;
        return transposed != 0 ? rows[8 * matrix + place][line] : rows[8 * matrix + line][place];
      };
      registers_of(lanes[lane]).a[matrix] = at(0) | at(1) << 16;
    }
  }
}

void accumulate_16_by_8(Lanes lanes, const TensorCore& core, const Matrix& a, const Matrix& b) {
  for (int lane = 0; lane < 32; ++lane) {
    for (int i = 0; i < 4; ++i)
      core.accumulate(registers_of(lanes[lane]).c[i], a, b, (lane >> 2) + (i >= 2 ? 8 : 0),
                      lane % 4 * 2 + (i & 1));
  }
}

void mma(Lanes lanes, int variant) {
  const int is_bfloat16 = variant % 2;
  const bool is_hopper = variant / 2 >= 90;
  const TensorCore core{is_hopper ? 16 : 8, is_hopper ? 2 : 1, is_bfloat16 != 0 ? -126 : -14};
  need_lanes(lanes, 32);
  Matrix a{};
  Matrix b{};
  for (int lane = 0; lane < 32; ++lane) {
    const int group = lane >> 2;
    const int in_group = lane % 4;
    for (int i = 0; i < 8; ++i) {
      const int row = i < 2 || (i >= 4 && i < 6) ? group : group + 8;
      a[row][in_group * 2 + (i & 1) + (i >= 4 ? 8 : 0)] =
          element(registers_of(lanes[lane]).a, i, is_bfloat16 != 0);
    }
    for (int i = 0; i < 4; ++i)
      b[in_group * 2 + (i & 1) + (i >= 2 ? 8 : 0)][group] =
          element(registers_of(lanes[lane]).b, i, is_bfloat16 != 0);
  }
  accumulate_16_by_8(lanes, core, a, b);
}

// Of each float32, only the top 19 bits count.
void mma_tf32(Lanes lanes, int capability) {
  const TensorCore core{capability >= 90 ? 8 : 4, capability >= 90 ? 2 : 1, -126};
  const auto cut = [](unsigned bits) -> double { return std::bit_cast<float>(bits & ~0x1fffU); };
  need_lanes(lanes, 32);
  Matrix a{};
  Matrix b{};
  for (int lane = 0; lane < 32; ++lane) {
    const EmulatedFragments& own = registers_of(lanes[lane]);
    for (int i = 0; i < 4; ++i)
      a[(lane >> 2) + (i % 2 == 1 ? 8 : 0)][lane % 4 + (i >= 2 ? 4 : 0)] = cut(own.a[i]);
    for (int i = 0; i < 2; ++i) b[lane % 4 + 4 * i][lane >> 2] = cut(own.b[i]);
  }
  accumulate_16_by_8(lanes, core, a, b);
}

// A[i][k] is item k % 4 of lane i + 16 * (k / 4), and B[k][j] likewise with j for i. D[i][j] is
// item i % 4 of lane j + 16 * (i / 4).
void mfma(Lanes lanes, int is_bfloat16) {
  need_lanes(lanes, 64);
  Matrix a{};
  Matrix b{};
  for (int i = 0; i < 16; ++i) {
    for (int k = 0; k < 16; ++k) {
      const EmulatedFragments& holder = registers_of(lanes[i + 16 * (k / 4)]);
      a[i][k] = element(holder.a, k % 4, is_bfloat16 != 0);
      b[k][i] = element(holder.b, k % 4, is_bfloat16 != 0);
    }
  }
  for (int i = 0; i < 16; ++i) {
    for (int j = 0; j < 16; ++j)
      accumulate(registers_of(lanes[j + 16 * (i / 4)]).c[i % 4], a, b, i, j);
  }
}

}  // namespace
}  // namespace tuneyard::emulator

using namespace tuneyard;
using namespace tuneyard::emulator;

extern "C" {

void emulated_exchange(void* value, int bytes, int bits) {
  Exchanged mine{0, bits};
  std::memcpy(&mine.value, value, bytes);
  meet_warp(exchange, bytes, &mine);
  std::memcpy(value, &mine.value, bytes);
}

void emulated_ldmatrix(EmulatedFragments* mine, bool transposed) {
  meet_warp(ldmatrix, transposed, mine);
}
void emulated_mma(EmulatedFragments* mine, bool is_bfloat16, int capability) {
  meet_warp(mma, 2 * capability + (is_bfloat16 ? 1 : 0), mine);
}
void emulated_mma_tf32(EmulatedFragments* mine, int capability) {
  meet_warp(mma_tf32, capability, mine);
}

void emulated_mfma(EmulatedFragments* mine, bool is_bfloat16) {
  meet_warp(mfma, is_bfloat16, mine);
}

unsigned short emulated_bfloat16(float value) {
  unsigned short bits = 0;
  store_scalar(&bits, ScalarType::BFloat16, {.real = value});
  return bits;
}

// These are the interpreter's own, so the vendors' accuracy is not what gets tested.
double emulated_function(int id, bool single, double a, double b, double c, double d) {
  const Function& function = functions()[id];
  if (function.name == "nextafter")
    return single ? std::nextafter(static_cast<float>(a), static_cast<float>(b))
                  : std::nextafter(a, b);
  const long double exact = function.reference({a, b, c, d});
  return single ? static_cast<float>(exact) : static_cast<double>(exact);
}
}
