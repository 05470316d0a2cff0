#include "ir/npy.h"

#include <algorithm>
#include <array>

#include "ir/limits.h"
#include "support/text.h"

namespace tuneyard {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
/// By ScalarType.
constexpr std::array<std::string_view, 13> kTypeCodes{"b1", "i1", "i2", "i4", "i8", "u1", "u2",
                                                      "u4", "u8", "f2", "V2", "f4", "f8"};

/// The text after `key` in the header, which is a Python dictionary.
std::string_view value_after(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(fmt::format("'{}'", key)));
  if (colon == std::string_view::npos) throw InputError("its header has no '{}'", key);
  return trim(header.substr(colon + 1));
}

Shape shape_in(std::string_view header) {
  const std::string_view text = value_after(header, "shape");
  const size_t end = text.find(')');
  if (!text.starts_with('(') || end == std::string_view::npos)
    throw InputError("its shape is malformed");
  std::vector<std::string> items = split(text.substr(1, end - 1), ',');
  if (items.back().empty()) items.pop_back();
  if (items.size() > kMaxRank)
    throw InputError("it has more than the limit of {} dimensions", kMaxRank);
  Shape shape;
  for (const std::string& item : items) {
    // Python 2 wrote 3L.
    const auto size = parse_integer(item.substr(0, item.size() - (item.ends_with('L') ? 1 : 0)));
    if (!size || *size < 1 || *size > kMaxExtent) {
      throw InputError("its shape is {}, but each size must be from 1 to {}",
                       text.substr(0, end + 1), kMaxExtent);
    }
    shape.push_back(*size);
  }
  return shape;
}

Tensor parse(std::string bytes) {
  if (bytes.starts_with("PK"))
    throw InputError("it is a zip archive, such as .npz; save each array with numpy.save");
  if (!bytes.starts_with(kMagic) || bytes.size() < 12) throw InputError("it is not a .npy file");
  const int version = static_cast<unsigned char>(bytes[6]);
  if (version < 1 || version > 3)
    throw InputError("it is of .npy version {}, and only 1 to 3 are known", version);
  const ScalarType length_type = version == 1 ? ScalarType::UInt16 : ScalarType::UInt32;
  const size_t start = 8 + bytes_of(length_type);
  const size_t data = start + load_scalar(&bytes[8], length_type).integer;
  if (data > bytes.size()) throw InputError("it ends inside its header");
  const std::string header = replace_all(bytes.substr(start, data - start), "\"", "'");

  const std::string_view descr = value_after(header, "descr");
  if (!descr.starts_with('\'')) throw InputError("it holds records, not numbers");
  const std::string_view code = descr.substr(1, descr.find('\'', 1) - 1);
  const auto* known = std::ranges::find(
      kTypeCodes, code.substr(std::min(code.find_first_not_of("<>|="), code.size())));
  if (known == kTypeCodes.end())
    throw InputError("its type is '{}', which is not a bool, an integer or a real number", code);
  const auto type = static_cast<ScalarType>(known - kTypeCodes.begin());
  const Shape shape = shape_in(header);
  const int64_t size = bytes_of(type);
  const int64_t needed = product({product(shape), size});
  if (needed != static_cast<int64_t>(bytes.size() - data)) {
    throw InputError("{} takes {} bytes, but it has {} after its header",
                     TensorInfo{.type = type, .shape = shape}.describe(), needed,
                     bytes.size() - data);
  }

  Tensor stored{type, shape, dense_strides(shape), reinterpret_cast<std::byte*>(&bytes[data])};
  for (int64_t at = 0; at < needed && code.starts_with('>'); at += size)
    std::reverse(stored.data + at, stored.data + at + size);
  const std::string_view order = value_after(header, "fortran_order");
  if (order.starts_with("True")) {
    stored.strides = dense_strides({shape.rbegin(), shape.rend()});
    std::ranges::reverse(stored.strides);
  } else if (!order.starts_with("False")) {
    throw InputError("its fortran_order is neither True nor False");
  }
  Tensor tensor = Tensor::allocate(type, shape);
  copy_elements(stored, tensor);
  return tensor;
}

Tensor converted(const Tensor& tensor, ScalarType type) {
  Tensor result = Tensor::allocate(type, tensor.shape);
  Shape position(tensor.shape.size());
  do {
    result.set(position, convert(tensor.get(position), tensor.type, type));
  } while (advance(position, tensor.shape));
  return result;
}

}  // namespace

Tensor read_npy(const Path& path) { return parse_npy(read_file(path, kMaxTensorBytes), path); }

Tensor parse_npy(std::string bytes, const std::string& name) {
  try {
    return parse(std::move(bytes));
  } catch (const InputError& error) {
    throw InputError("cannot read {}: {}", name, error.what());
  }
}

Tensor with_type_of(const TensorInfo& declared, Tensor tensor, const std::string& name) {
  if (declared.type == ScalarType::BFloat16 && tensor.type == ScalarType::Float32)
    return converted(tensor, declared.type);
  if (tensor.type == declared.type) return tensor;
  throw InputError(
      "'{0}' is {1}, but {2} holds {3}; convert it, as with array.astype('{4}')", declared.name,
      name_of(declared.type), name, name_of(tensor.type),
      name_of(declared.type == ScalarType::BFloat16 ? ScalarType::Float32 : declared.type));
}

void write_npy(const Path& path, const Tensor& tensor) {
  if (tensor.type == ScalarType::BFloat16) {
    write_npy(path, converted(tensor, ScalarType::Float32));
    return;
  }
  constexpr int64_t kPreamble = 10;
  constexpr int64_t kAlignment = 64;
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   bytes_of(tensor.type) == 1 ? '|' : '<',
                                   kTypeCodes.at(static_cast<size_t>(tensor.type)),
                                   join(tensor.shape), tensor.shape.size() == 1 ? "," : "");
  header.resize(round_up(kPreamble + std::ssize(header) + 1, kAlignment) - kPreamble, ' ');
  header.back() = '\n';
  const std::string version_and_length{1, 0, static_cast<char>(header.size() & 0xFF),
                                       static_cast<char>(header.size() >> 8)};
  const std::string_view data(reinterpret_cast<const char*>(tensor.data),
                              product(tensor.shape) * bytes_of(tensor.type));
  replace_file(path, {kMagic, version_and_length, header, data});
}

}  // namespace tuneyard
