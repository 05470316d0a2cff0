// What CUDA and HIP source sees when the emulated compilers build it for the host. They define
// EMULATED_CUDA as the compute capability, or for HIP, EMULATED_MFMA where there are matrix units.
#pragma once

#include "core/device_calls.h"

#define __device__
#define __global__
#define __host__
#define __shared__ static
#define __constant__ __attribute__((section(".data")))
#define __forceinline__ inline
#define __launch_bounds__(...)
#define UNWATCHED __attribute__((no_sanitize("thread"))) static inline

#define threadIdx emulated_place(kEmulatedThread)
#define blockIdx emulated_place(kEmulatedBlock)
#define blockDim emulated_place(kEmulatedBlockSize)
#define gridDim emulated_place(kEmulatedGridSize)
#define __syncthreads() emulated_barrier(__LINE__)
#define clock64 emulated_clock

UNWATCHED float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
UNWATCHED unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
UNWATCHED double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
UNWATCHED long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
UNWATCHED float fmaf(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
UNWATCHED double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }

// Only one thread runs at a time, so these are atomic as they stand.
#define EMULATED_ATOMIC(name, updated)                \
  template <class T>                                  \
  UNWATCHED T name(T* p, decltype(T() + T()) value) { \
    emulated_atomic_access(p, sizeof(T));             \
    const T old = *p;                                 \
    *p = updated;                                     \
    return old;                                       \
  }
EMULATED_ATOMIC(atomicAdd, old + value)
EMULATED_ATOMIC(atomicMax, old > value ? old : value)
EMULATED_ATOMIC(atomicMin, old < value ? old : value)
EMULATED_ATOMIC(atomicExch, value)

template <class T>
UNWATCHED T emulated_shuffle(T value, int bits) {
  static_assert(sizeof(T) == 4 || sizeof(T) == 8, "the vendors shuffle only these sizes");
  emulated_exchange(&value, sizeof value, bits);
  return value;
}

template <class... Parameters>
UNWATCHED void emulated_enter(void (*kernel)(Parameters...), void** arguments) {
  struct Call {
    Call(void (*function)(Parameters...), Parameters... values) { function(values...); }
  };
  Call{kernel, *static_cast<Parameters*>(*arguments++)...};  // Braces keep the order.
}

/// Of a kernel's parameters, and then 0.
template <class... Parameters>
UNWATCHED const int* emulated_sizes(void (*)(Parameters...)) {
  static const int sizes[] = {sizeof(Parameters)..., 0};
  return sizes;
}

#ifdef EMULATED_CUDA

struct alignas(8) uint2 {
  unsigned x, y;
};
struct alignas(16) uint4 {
  unsigned x, y, z, w;
};
struct alignas(16) float4 {
  float x, y, z, w;
};

template <class T>
static inline T __ldg(const T* p) {
  emulated_read_only_access(p, sizeof(T));
  return *p;
}

template <class T>
UNWATCHED T __shfl_xor_sync(unsigned lanes, T value, int bits) {
  if (lanes != 0xffffffff) __builtin_trap();
  return emulated_shuffle(value, bits);
}

UNWATCHED unsigned long __cvta_generic_to_shared(const void* p) {
  return static_cast<const char*>(p) - static_cast<const char*>(emulated_shared_memory());
}

// An instruction of inline PTX becomes a call of the function with its name.
UNWATCHED void ptx_cvt_f32_f16(float& to, unsigned short from) {
  to = __builtin_bit_cast(_Float16, from);
}
UNWATCHED void ptx_cvt_rn_f16_f32(unsigned short& to, float from) {
  to = __builtin_bit_cast(unsigned short, static_cast<_Float16>(from));
}

#if EMULATED_CUDA >= 80
UNWATCHED void ptx_cvt_rn_bf16_f32(unsigned short& to, float from) { to = emulated_bfloat16(from); }

#define EMULATED_LDMATRIX(name, transposed)                                                       \
  UNWATCHED void name(unsigned& r0, unsigned& r1, unsigned& r2, unsigned& r3, unsigned address) { \
    EmulatedFragments f{.address = address};                                                      \
    emulated_ldmatrix(&f, transposed);                                                            \
    r0 = f.a[0], r1 = f.a[1], r2 = f.a[2], r3 = f.a[3];                                           \
  }
EMULATED_LDMATRIX(ptx_ldmatrix_sync_aligned_m8n8_x4_shared_b16, false)
EMULATED_LDMATRIX(ptx_ldmatrix_sync_aligned_m8n8_x4_trans_shared_b16, true)

#define EMULATED_MMA(name, is_bfloat16)                                                       \
  UNWATCHED void name(float& d0, float& d1, float& d2, float& d3, unsigned a0, unsigned a1,   \
                      unsigned a2, unsigned a3, unsigned b0, unsigned b1, float c0, float c1, \
                      float c2, float c3) {                                                   \
    EmulatedFragments f{{a0, a1, a2, a3}, {b0, b1}, {c0, c1, c2, c3}};                        \
    emulated_mma(&f, is_bfloat16, EMULATED_CUDA);                                             \
    d0 = f.c[0], d1 = f.c[1], d2 = f.c[2], d3 = f.c[3];                                       \
  }
EMULATED_MMA(ptx_mma_sync_aligned_m16n8k16_row_col_f32_f16_f16_f32, false)
EMULATED_MMA(ptx_mma_sync_aligned_m16n8k16_row_col_f32_bf16_bf16_f32, true)

UNWATCHED void ptx_mma_sync_aligned_m16n8k8_row_col_f32_tf32_tf32_f32(
    float& d0, float& d1, float& d2, float& d3, unsigned a0, unsigned a1, unsigned a2, unsigned a3,
    unsigned b0, unsigned b1, float c0, float c1, float c2, float c3) {
  EmulatedFragments f{{a0, a1, a2, a3}, {b0, b1}, {c0, c1, c2, c3}};
  emulated_mma_tf32(&f, EMULATED_CUDA);
  d0 = f.c[0], d1 = f.c[1], d2 = f.c[2], d3 = f.c[3];
}

#define ptx_cp_async_ca_shared_global emulated_copy_async
UNWATCHED void ptx_cp_async_cg_shared_global(unsigned to, const void* from, int bytes, int read) {
  if (bytes != 16) __builtin_trap();
  emulated_copy_async(to, from, bytes, read);
}
#define ptx_cp_async_commit_group emulated_commit_copies
#define ptx_cp_async_wait_group emulated_await_copies
#endif

#else

#define __shfl_xor emulated_shuffle

#ifdef EMULATED_MFMA
#define EMULATED_INSTRUCTION(name, Element, is_bfloat16)                                  \
  typedef Element name##_input __attribute__((vector_size(8)));                           \
  typedef float name##_output __attribute__((vector_size(16)));                           \
  UNWATCHED name##_output name(name##_input a, name##_input b, name##_output c, int size, \
                               int block, int pattern) {                                  \
    if (size != 0 || block != 0 || pattern != 0) __builtin_trap();                        \
    EmulatedFragments f{{}, {}, {c[0], c[1], c[2], c[3]}};                                \
    __builtin_memcpy(f.a, &a, sizeof a);                                                  \
    __builtin_memcpy(f.b, &b, sizeof b);                                                  \
    emulated_mfma(&f, is_bfloat16);                                                       \
    return name##_output{f.c[0], f.c[1], f.c[2], f.c[3]};                                 \
  }
EMULATED_INSTRUCTION(__builtin_amdgcn_mfma_f32_16x16x16f16, _Float16, false)
EMULATED_INSTRUCTION(__builtin_amdgcn_mfma_f32_16x16x16bf16_1k, short, true)
#endif

#endif
