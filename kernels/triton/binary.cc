#include "kernels/triton/binary.h"

#include <cstring>

namespace tuneyard::triton {
namespace {

constexpr std::string_view kBinaryMagic = "TYTRITN1";

class BinaryReader {
 public:
  explicit BinaryReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view bytes(int64_t count) {
    if (count < 0 || count > std::ssize(rest_)) throw Error("the compiled kernel ends early");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  int64_t number() {
    int64_t value = 0;
    std::memcpy(&value, bytes(sizeof value).data(), sizeof value);
    return value;
  }

  std::string text() { return std::string(bytes(number())); }

  Binary::Argument argument() {
    Binary::Argument result{number()};
    const int64_t rank = number();
    if (rank == 0) return result;
    if (rank < 0 || rank > gpu::TensorMapLayout::kMostAxes)
      throw Error("the compiled kernel has a tensor descriptor of rank {}", rank);
    result.layout = {number(), number(), number()};
    for (int64_t i = 0; i < rank; ++i)
      result.layout->axes.push_back({number(), number(), number()});
    return result;
  }

 private:
  std::string_view rest_;
};

}  // namespace

bool is_binary(std::string_view bytes) { return bytes.starts_with(kBinaryMagic); }

Binary Binary::read(std::string_view bytes) {
  if (!is_binary(bytes)) throw Error("the compiled kernel is not one of Triton's");
  BinaryReader reader(bytes.substr(kBinaryMagic.size()));
  Binary binary{reader.number()};
  for (int64_t launches = reader.number(); launches > 0; --launches) {
    Launch& launch = binary.launches.emplace_back(Launch{reader.text(), reader.text()});
    launch.blocks = launch.grid.read([&] { return reader.number(); });
    launch.threads = reader.number();
    launch.shared_bytes = reader.number();
    for (int64_t count = reader.number(); count > 0; --count)
      launch.arguments.push_back(reader.argument());
  }
  return binary;
}

}  // namespace tuneyard::triton
