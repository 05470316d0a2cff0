// A thread's loads and stores, each as wide as its alignment allows.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "kernels/gpu/indexer.h"

namespace tuneyard::gpu {

class Memory {
 public:
  explicit Memory(nest::NestBuilder& builder) : builder_(builder) {}

  /// One element. It is taken out of a vector of up to `width` elements, which its neighbours then
  /// share. `is_whole` is a layout's `has_whole_vectors`.
  nest::Register load(int buffer, const Affine& address, int64_t width, bool is_whole);
  /// The bits of the elements at `addresses`, as words.
  nest::Register load_bits(int buffer, const std::vector<Affine>& addresses);

  struct Element {
    Affine address;
    nest::Register value = nest::kNone;
    Conditions stored;   ///< Where these fail, nothing is stored.
    Conditions nonzero;  ///< Where these fail, zero is.
  };
  /// One store.
  struct PendingStore {
    Affine address;
    nest::Register value = nest::kNone;
    int count = 1;
    Conditions stored;
    /// Set if it only moves the bytes of one load from global memory. Its target is left open.
    std::optional<nest::Copy> copy;
  };
  /// Elements that follow each other in the list and in memory go together, up to `width`.
  std::vector<PendingStore> coalesce(int buffer, const std::vector<Element>& elements,
                                     int64_t width, bool is_whole = false);
  void store(int buffer, const std::vector<PendingStore>& stores, const Affine& offset = 0);
  /// The same, but those that can be are only started.
  void store_async(int buffer, const std::vector<PendingStore>& stores, const Affine& offset);

 private:
  struct Origin {
    nest::Register words;
    ScalarType type;
    int64_t position;
  };

  int64_t widest(int buffer, const Affine& address, int64_t width, bool is_whole = false) const;
  nest::Register load_words(int buffer, const Affine& address, int64_t count);
  nest::Register note_load(nest::Register value, int buffer, const Affine& address, int64_t count);
  nest::Register unpack(const Origin& origin);
  nest::Register pack(const std::vector<nest::Register>& values, ScalarType type);
  PendingStore pending(int buffer, const Element* first, int count);

  nest::NestBuilder& builder_;
  std::map<nest::Register, Origin> origins_;    // Of what was unpacked.
  std::map<nest::Register, nest::Copy> loads_;  // From global memory.
};

}  // namespace tuneyard::gpu
