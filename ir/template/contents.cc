#include "ir/template/contents.h"

#include <cstring>

#include "ir/limits.h"
#include "ir/npy.h"
#include "support/hash.h"
#include "support/text.h"

namespace tuneyard::templates {
namespace {

std::string bytes_in(const Attachment& file) {
  if (file.path.empty()) return file.bytes;
  try {
    std::string bytes = read_file(file.path, kMaxTensorBytes);
    if (digest(bytes) == file.digest) return bytes;
    throw InputError("{} has changed", file.path);
  } catch (const InputError& error) {
    throw InputError(
        "{}; only {} travel with a job, so workers must have that file at that path, "
        "and a fleet's in a folder that is --readable",
        error.what(), format_bytes(kMaxAttachedBytes));
  }
}

void copy_file(std::string bytes, const Contents& contents, const TensorInfo& tensor,
               std::byte* data) {
  if (contents.is_raw) {
    if (std::ssize(bytes) != tensor.bytes()) {
      throw InputError("'{}' takes {} bytes, but {} has {}", tensor.name, tensor.bytes(),
                       contents.file, bytes.size());
    }
    std::memcpy(data, bytes.data(), bytes.size());
    return;
  }
  const Tensor held =
      with_type_of(tensor, parse_npy(std::move(bytes), contents.file), contents.file);
  const bool is_flat = held.shape.size() <= 1 || tensor.shape.size() <= 1;
  if (is_flat ? product(held.shape) != product(tensor.shape) : held.shape != tensor.shape) {
    throw InputError("'{}' is {}, but the shape in {} is ({})", tensor.name, tensor.describe(),
                     contents.file, join(held.shape, ","));
  }
  std::memcpy(data, held.data, tensor.bytes());
}

}  // namespace

Scalar element_of(const Formula& formula, int64_t element, ScalarType type) {
  const std::array variables{Value{element}};
  if (!is_float(type)) {
    return {formula.whole_number(static_cast<int64_t>(lowest_of(type)),
                                 static_cast<int64_t>(std::min<Wide>(highest_of(type), INT64_MAX)),
                                 variables)};
  }
  const Value value = formula.evaluate(variables);
  if (!value.is_number()) formula.fail(value.show() + " is not a number");
  return {.real = round_to(value.number(), type)};
}

void fill(const Template& bound, const Contents& contents, const TensorInfo& tensor,
          std::byte* data) {
  if (!contents.formula) {
    copy_file(bytes_in(bound.files.at(contents.file)), contents, tensor, data);
    return;
  }
  const bool varies = !contents.formula->variables().empty();
  const int64_t count = product(tensor.shape);
  Scalar value;
  for (int64_t element = 0; element < count; ++element) {
    if (element == 0 || varies) value = element_of(*contents.formula, element, tensor.type);
    store_scalar(data + element * bytes_of(tensor.type), tensor.type, value);
  }
}

void check_files(const Template& bound, const Kernel& interface) {
  for (const Argument& argument : bound.arguments) {
    const TensorInfo& tensor = interface.tensors[argument.tensor];
    for (const Contents* contents : {&argument.start, &argument.expected}) {
      if (!contents->file.empty()) fill(bound, *contents, tensor, Tensor::allocate(tensor).data);
    }
  }
}

}  // namespace tuneyard::templates
