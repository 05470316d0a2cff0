#include "kernels/gpu/memory.h"

#include <algorithm>

#include "kernels/gpu/target.h"

namespace tuneyard::gpu {
namespace {

using nest::Code;
using nest::Register;

nest::RegisterType words_for(int64_t count, ScalarType type) {
  return {ScalarType::UInt32, static_cast<int>(ceil_div(count * bytes_of(type), 4))};
}

}  // namespace

// An aligned vector around an element is inside its buffer if that is made of whole vectors.
int64_t Memory::widest(int buffer, const Affine& address, int64_t width, bool is_whole) const {
  const nest::Buffer& info = builder_.buffer(buffer);
  const int size = bytes_of(info.type);
  int64_t count = floor_power_of_two(std::min(width, kVectorBytes / size));
  while (common_factor(address) % count != 0 || (!is_whole && info.bytes % (count * size) != 0))
    count /= 2;
  return count;
}

Register Memory::load_words(int buffer, const Affine& address, int64_t count) {
  return builder_.define({.code = Code::LoadWords,
                          .type = words_for(count, builder_.buffer(buffer).type),
                          .id = buffer,
                          .number = count,
                          .address = address});
}

Register Memory::unpack(const Origin& origin) {
  const Register value = builder_.define({.code = Code::Unpack,
                                          .type = {compute_type(origin.type)},
                                          .args = {origin.words},
                                          .id = static_cast<int>(origin.type),
                                          .number = origin.position});
  origins_.emplace(value, origin);
  return value;
}

Register Memory::pack(const std::vector<Register>& values, ScalarType type) {
  const nest::RegisterType words = words_for(count_of(values), type);
  // What is only copied is not converted.
  const auto first = origins_.find(values[0]);
  bool is_copy = first != origins_.end() && builder_.type_of(first->second.words) == words;
  for (int i = 0; i < count_of(values) && is_copy; ++i) {
    const auto each = origins_.find(values[i]);
    is_copy = each != origins_.end() && each->second.words == first->second.words &&
              each->second.type == type && each->second.position == i;
  }
  if (is_copy) return first->second.words;
  return builder_.define(
      {.code = Code::Pack, .type = words, .args = values, .id = static_cast<int>(type)});
}

Register Memory::load(int buffer, const Affine& address, int64_t width, bool is_whole) {
  const int64_t count = widest(buffer, address, width, is_whole);
  if (count == 1) return note_load(builder_.load(buffer, address, 1, 1), buffer, address, 1);
  const int64_t position = misalignment(address, count);
  const Affine start = address - position;
  return unpack({note_load(load_words(buffer, start, count), buffer, start, count),
                 builder_.buffer(buffer).type, position});
}

Register Memory::load_bits(int buffer, const std::vector<Affine>& addresses) {
  const Affine& first = addresses[0];
  const int count = count_of(addresses);
  if (addresses.back() == first + (count - 1) && widest(buffer, first, count) == count &&
      misalignment(first, count) == 0)
    return load_words(buffer, first, count);
  const ScalarType bits = signed_integer_of(bytes_of(builder_.buffer(buffer).type));
  std::vector<Register> values(count);
  for (int i = 0; i < count; ++i)
    values[i] = unpack({load_words(buffer, addresses[i], 1), bits, 0});
  return pack(values, bits);
}

Register Memory::note_load(Register value, int buffer, const Affine& address, int64_t count) {
  const nest::Buffer& source = builder_.buffer(buffer);
  if (source.storage != nest::Storage::Shared && count * bytes_of(source.type) >= 4)
    loads_.emplace(value, nest::Copy{0, 0, buffer, address, static_cast<int>(count)});
  return value;
}

Memory::PendingStore Memory::pending(int buffer, const Element* first, int count) {
  std::vector<Register> values(count);
  std::transform(first, first + count, values.begin(), [](const Element& e) { return e.value; });
  const ScalarType stored = builder_.buffer(buffer).type;
  PendingStore store{first->address, count == 1 ? values[0] : pack(values, stored), count,
                     first->stored};
  if (const auto load = loads_.find(store.value);
      load != loads_.end() && load->second.count == count &&
      builder_.buffer(load->second.source).type == stored && stored != ScalarType::Bool)
    store.copy = load->second;
  if (first->nonzero.empty()) return store;
  const nest::RegisterType type = builder_.type_of(store.value);
  const Register zero = builder_.broadcast(builder_.constant(type.type, {}), type.lanes);
  const Register condition = builder_.all_hold(first->nonzero);
  store.value = builder_.define({Code::Operate, type, {condition, store.value, zero}, Op::Select});
  if (store.copy) store.copy->condition = condition;
  return store;
}

std::vector<Memory::PendingStore> Memory::coalesce(int buffer, const std::vector<Element>& elements,
                                                   int64_t width, bool is_whole) {
  std::vector<PendingStore> stores;
  for (auto next = elements.begin(); next != elements.end(); next += stores.back().count) {
    const auto follows = [&](int64_t i) {
      return next[i].address == next->address + i && next[i].stored == next->stored &&
             next[i].nonzero == next->nonzero;
    };
    int64_t following = 1;
    while (following < std::min(width, elements.end() - next) && follows(following)) ++following;
    auto count = static_cast<int>(widest(buffer, next->address, following, is_whole));
    while (misalignment(next->address, count) != 0) count /= 2;
    stores.push_back(pending(buffer, &*next, count));
  }
  return stores;
}

void Memory::store(int buffer, const std::vector<PendingStore>& stores, const Affine& offset) {
  for (auto first = stores.begin(), end = first; first != stores.end(); first = end) {
    while (end != stores.end() && end->stored == first->stored) ++end;
    builder_.branch(first->stored, [&] {
      for (auto each = first; each != end; ++each)
        builder_.store(buffer, each->address + offset, each->value, each->count);
    });
  }
}

void Memory::store_async(int buffer, const std::vector<PendingStore>& stores,
                         const Affine& offset) {
  std::vector<PendingStore> others;
  for (const PendingStore& each : stores) {
    if (!each.copy) {
      others.push_back(each);
      continue;
    }
    nest::Copy copy = *each.copy;
    copy.buffer = buffer;
    copy.address = each.address + offset;
    builder_.branch(each.stored, [&] { builder_.copy(copy); });
  }
  store(buffer, others, offset);
}

}  // namespace tuneyard::gpu
