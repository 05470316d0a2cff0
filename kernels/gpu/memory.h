// A thread's loads and stores, each as wide as its alignment allows.
#pragma once

#include <map>
#include <vector>

#include "kernels/gpu/indexer.h"

namespace tuneyard::gpu {

class Memory {
 public:
  explicit Memory(nest::NestBuilder& builder) : builder_(builder) {}

  /// One element. It is taken out of a vector of up to `width` elements, which its neighbours then
  /// share.
  nest::Register load(int buffer, const Affine& address, int64_t width);
  /// The bits of `count` elements that lie `stride` apart, as words.
  nest::Register load_bits(int buffer, const Affine& address, int64_t stride, int count);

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
  };
  /// Elements that follow each other in the list and in memory go together, up to `width`.
  std::vector<PendingStore> coalesce(int buffer, const std::vector<Element>& elements,
                                     int64_t width);
  void store(int buffer, const std::vector<PendingStore>& stores, const Affine& offset = 0);

 private:
  struct Origin {
    nest::Register words;
    ScalarType type;
    int64_t position;
  };

  int64_t widest(int buffer, const Affine& address, int64_t width) const;
  nest::Register load_words(int buffer, const Affine& address, int64_t count);
  nest::Register unpack(const Origin& origin);
  nest::Register pack(const std::vector<nest::Register>& values, ScalarType type);
  nest::Register value_of(int buffer, const Element* first, int count);

  nest::NestBuilder& builder_;
  std::map<nest::Register, Origin> origins_;  // Of what was unpacked.
};

}  // namespace tuneyard::gpu
