// What a kernel that was built for the host calls in the emulator. It has no includes, since the
// source that it goes with has none.
#pragma once

extern "C" {

struct EmulatedPlace {
  unsigned x, y, z;
};
enum EmulatedWhich { kEmulatedThread, kEmulatedBlock, kEmulatedBlockSize, kEmulatedGridSize };
EmulatedPlace emulated_place(EmulatedWhich which);

void* emulated_shared_memory();
void emulated_barrier(int line);
long long emulated_clock();
void emulated_atomic_access(void* address, int bytes);
void emulated_read_only_access(const void* address, int bytes);

/// A function of the language, by its number, in float32 or float64.
double emulated_function(int id, bool single, double a, double b = 0, double c = 0, double d = 0);
unsigned short emulated_bfloat16(float value);

/// `read` of the bytes come from `from`, and the rest are 0. They arrive when they are awaited.
void emulated_copy_async(unsigned shared_offset, const void* from, int bytes, int read);
void emulated_commit_copies();
void emulated_await_copies(int pending);

// Every thread of a warp has to make the same one of these calls.

/// One thread's registers for a matrix instruction.
struct EmulatedFragments {
  unsigned a[4];
  unsigned b[2];
  float c[4];
  unsigned address;
};
void emulated_exchange(void* value, int bytes, int bits);
void emulated_ldmatrix(EmulatedFragments* mine, bool transposed);
void emulated_mma(EmulatedFragments* mine, bool is_bfloat16, int capability);
void emulated_mma_tf32(EmulatedFragments* mine, int capability);
void emulated_mfma(EmulatedFragments* mine, bool is_bfloat16);
}
