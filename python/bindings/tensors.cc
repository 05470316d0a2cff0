#include "python/bindings/tensors.h"

#include <array>
#include <bit>

namespace tuneyard::python {
namespace {

constexpr uint8_t kBoolCode = 6;

/// DLPack's DLManagedTensorVersioned, which older headers lack.
struct ManagedTensor {
  uint32_t major = 1;
  uint32_t minor = 0;
  tt::OwnedTensor* context = nullptr;
  void (*deleter)(ManagedTensor* self) = nullptr;
  uint64_t flags = 0;
  DLTensor view{.device = {kDLCPU, 0}};
};

/// The table that a tensor's class has since DLPack 1.3. Its functions return 0, or set an error.
struct ExchangeApi {
  uint32_t major;
  uint32_t minor;
  const ExchangeApi* older;
  std::array<void*, 2> for_making_managed_tensors;
  int (*adopt)(ManagedTensor* tensor, void** result);
  int (*view)(void* object, DLTensor* result);
  int (*current_stream)(DLDeviceType type, int32_t device, void** result);
};

nb::handle interned(const char* name) { return PyUnicode_InternFromString(name); }

/// Kept for good. Not a static with a guard, since an import may let go of the GIL.
nb::handle torch() {
  static PyObject* module = nullptr;
  if (module == nullptr) module = nb::module_::import_("torch").release().ptr();
  return module;
}

const ExchangeApi* api_of_class(nb::handle type) {
  static const nb::handle name = interned("__dlpack_c_exchange_api__");
  // The table lasts as long as the process, and the class that had it is kept alive.
  static std::pair<PyObject*, const ExchangeApi*> latest;
  if (type.ptr() == latest.first) return latest.second;
  const nb::object capsule = nb::getattr(type, name, nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api") == 0) return nullptr;
  const auto* api =
      static_cast<const ExchangeApi*>(PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  while (api != nullptr && api->major != 1) api = api->older;
  if (api == nullptr || api->view == nullptr) return nullptr;
  nb::handle(std::exchange(latest, {type.inc_ref().ptr(), api}).first).dec_ref();
  return api;
}

const ExchangeApi* api_of(nb::handle object) { return api_of_class(object.type()); }

[[noreturn]] void refuse(const char* what, size_t index, const std::string& problem) {
  throw std::invalid_argument(what + (" " + std::to_string(index + 1)) + " " + problem);
}

/// The first line of the error that is set, which it clears.
std::string take_error() {
  const nb::python_error error;
  const std::string text = nb::str(error.value()).c_str();
  return text.substr(0, text.find('\n'));
}

/// Its type, unless it is no number, or too large.
std::optional<DLDataType> read_number(PyObject* object, int64_t& bits) {
  if (PyIndex_Check(object) == 0) {
    bits = std::bit_cast<int64_t>(PyFloat_AsDouble(object));
    if (PyErr_Occurred() == nullptr) return DLDataType{kDLFloat, 64, 1};
    PyErr_Clear();
    return std::nullopt;
  }
  const nb::object whole = nb::steal(PyNumber_Index(object));
  int overflow = 0;
  if (whole.is_valid()) bits = PyLong_AsLongLongAndOverflow(whole.ptr(), &overflow);
  if (overflow != 0) bits = static_cast<int64_t>(PyLong_AsUnsignedLongLong(whole.ptr()));
  if (PyErr_Occurred() == nullptr)
    return DLDataType{static_cast<uint8_t>(overflow == 0 ? kDLInt : kDLUInt), 64, 1};
  PyErr_Clear();
  return std::nullopt;
}

/// PyTorch leaves the negation in such views as `x.conj().imag` to whoever reads them.
bool is_lazily_negated(nb::handle tensor) {
  static const nb::handle name = interned("is_neg");
  const nb::object answer = nb::steal(PyObject_CallMethodNoArgs(tensor.ptr(), name.ptr()));
  if (!answer.is_valid()) PyErr_Clear();
  return answer.ptr() == Py_True;
}

/// A fake tensor, or one whose storage has been freed, gives its offset for an address.
bool lacks_memory(nb::handle tensor, const DLTensor& view) {
  constexpr uintptr_t kBeyondAnyOffset = uintptr_t{1} << 40;
  const uintptr_t address = reinterpret_cast<uintptr_t>(view.data) + view.byte_offset;
  if (address == 0 || address >= kBeyondAnyOffset || !nb::hasattr(tensor, "storage_offset"))
    return address == 0;
  return address == nb::cast<uintptr_t>(tensor.attr("storage_offset")()) * view.dtype.bits / 8;
}

nb::object tuple_of(std::span<const int64_t> numbers) {
  auto made = nb::steal(PyTuple_New(std::ssize(numbers)));
  for (size_t i = 0; i < numbers.size(); ++i)
    PyTuple_SET_ITEM(made.ptr(), i, nb::int_(numbers[i]).release().ptr());
  return made;
}

/// What Inductor's code allocates with, in a fifth of the time of `torch.empty`. It is not public,
/// so it may be None.
nb::handle quick_allocator() {
  static PyObject* found = nullptr;
  if (found != nullptr) return found;
  nb::object part = nb::borrow(torch());
  for (const char* name : {"_C", "_dynamo", "guards", "_empty_strided_cpu"})
    part = nb::getattr(part, name, nb::none());
  return found = part.release().ptr();
}

std::string torch_name(DLDataType type) {
  if (type.code == kBoolCode) return "bool";
  constexpr std::array kKinds{"int", "uint", "float", "", "bfloat"};
  return kKinds.at(type.code) + std::to_string(type.bits);
}

/// A tensor on memory that has come by way of DLPack.
nb::object import_tensor(tt::OwnedTensor tensor) {
  static const ExchangeApi* api = nullptr;
  if (api == nullptr) api = api_of_class(torch().attr("Tensor"));
  if (api == nullptr) throw std::runtime_error("models need PyTorch 2.11 or newer");
  auto* owned = new tt::OwnedTensor(std::move(tensor));
  auto* managed = new ManagedTensor{.context = owned,
                                    .deleter =
                                        [](ManagedTensor* self) {
                                          delete self->context;
                                          delete self;
                                        },
                                    .view = {.data = owned->data,
                                             .device = owned->device,
                                             .ndim = static_cast<int>(owned->shape.size()),
                                             .dtype = owned->type,
                                             .shape = owned->shape.data(),
                                             .strides = owned->strides.data()}};
  void* made = nullptr;
  if (api->adopt(managed, &made) != 0) throw nb::python_error();
  return nb::steal(static_cast<PyObject*>(made));
}

}  // namespace

Views::Views(nb::handle sequence, const char* what, bool is_checked) {
  if (!PyTuple_Check(sequence.ptr()) && !PyList_Check(sequence.ptr())) {
    throw std::invalid_argument(std::string("the ") + what + "s must be a tuple or a list, not " +
                                nb::inst_name(sequence).c_str());
  }
  objects_ = nb::tuple(sequence);
  views_.resize(objects_.size());
  for (size_t i = 0; i < views_.size(); ++i) {
    const nb::handle object = PyTuple_GET_ITEM(objects_.ptr(), i);
    if (const ExchangeApi* api = api_of(object)) {
      if (api->view(object.ptr(), &views_[i]) != 0)
        refuse(what, i, "is not a plain, strided tensor: " + take_error());
      if (lacks_memory(object, views_[i])) views_[i].data = nullptr;
      if (is_checked && is_lazily_negated(object))
        refuse(what, i, "is a negated view; pass its resolve_neg()");
      continue;
    }
    numbers_.resize(views_.size());
    const std::optional<DLDataType> type = read_number(object.ptr(), numbers_[i]);
    if (!type) {
      refuse(what, i,
             std::string("must be a tensor, or for a scalar a number that fits 64 bits, "
                         "but is ") +
                 nb::inst_name(object).c_str());
    }
    views_[i] = {.data = &numbers_[i], .device = {kDLCPU, 0}, .dtype = *type};
  }
}

nb::handle Views::first_on(DLDevice device) const {
  for (size_t i = 0; i < views_.size() && device.device_type != kDLCPU; ++i) {
    if (views_[i].device.device_type == device.device_type)
      return PyTuple_GET_ITEM(objects_.ptr(), i);
  }
  return {};
}

bool is_tensor(nb::handle object) { return api_of(object) != nullptr; }

void adopt_thread_count() {
  thread_local bool is_done = false;
  if (!std::exchange(is_done, true)) torch().attr("get_num_threads")();
}

bool may_be_traced() {
  static std::array<PyObject*, 2> questions{};
  for (size_t i = 0; const char* name : {"_is_tracing", "_len_torch_dispatch_stack"}) {
    PyObject*& question = questions.at(i++);
    if (question == nullptr)
      question = nb::getattr(torch().attr("_C"), name, nb::none()).release().ptr();
    if (question != Py_None && nb::bool_(nb::handle(question)())) return true;
  }
  return false;
}

bool wants_gradients(const nb::tuple& inputs) {
  static const nb::handle name = interned("requires_grad");
  for (const nb::handle input : inputs) {
    if (is_tensor(input) && nb::getattr(input, name, nb::none()).ptr() == Py_True)
      return nb::cast<bool>(torch().attr("is_grad_enabled")());
  }
  return false;
}

nb::handle torch_type(DLDataType type) {
  static std::array<std::array<PyObject*, 4>, kBoolCode + 1> known{};
  PyObject*& found = known.at(type.code).at(std::countr_zero(type.bits / 8U));
  if (found == nullptr) found = nb::getattr(torch(), torch_name(type).c_str()).release().ptr();
  return found;
}

DLDataType from_torch_type(nb::handle dtype) {
  const std::string name = nb::str(dtype).c_str();
  for (const uint8_t code :
       std::array<uint8_t, 5>{kDLInt, kDLUInt, kDLFloat, kDLBfloat, kBoolCode}) {
    for (const uint8_t bits : {8, 16, 32, 64}) {
      if (name == "torch." + torch_name({code, bits, 1})) return {code, bits, 1};
    }
  }
  throw std::invalid_argument("kernels do not take " + name);
}

nb::object allocate(nb::handle like, std::span<const int64_t> shape, DLDataType type) {
  const nb::object sizes = tuple_of(shape);
  if (!like.is_valid() && quick_allocator().is_none())
    return torch().attr("empty")(sizes, nb::arg("dtype") = torch_type(type),
                                 nb::arg("device") = "cpu");
  if (!like.is_valid()) {
    std::vector<int64_t> strides(shape.size(), 1);
    for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
    return quick_allocator()(sizes, tuple_of(strides), torch_type(type));
  }
  static const nb::handle method = interned("new_empty");
  static const nb::handle keywords = PyTuple_Pack(1, interned("dtype").ptr());
  const std::array arguments{like.ptr(), sizes.ptr(), torch_type(type).ptr()};
  PyObject* made = PyObject_VectorcallMethod(method.ptr(), arguments.data(), 2, keywords.ptr());
  if (made == nullptr) throw nb::python_error();
  return nb::steal(made);
}

// PyTorch's allocator heeds `record_stream` only for a storage of its own, so the tensor moves onto
// the one that it came from.
nb::object adopt(tt::OwnedTensor tensor) {
  if (!tensor.is_libtorchs) return import_tensor(std::move(tensor));
  static const nb::handle from_address = interned("_new_with_weak_ptr");
  static const nb::handle move_onto = interned("set_");
  const nb::object storage =
      torch()
          .attr("UntypedStorage")
          .attr(from_address)(reinterpret_cast<uintptr_t>(tensor.owner.get()));
  const nb::object shape = tuple_of(tensor.shape);
  const nb::object strides = tuple_of(tensor.strides);
  return import_tensor(std::move(tensor)).attr(move_onto)(storage, 0, shape, strides);
}

void* current_stream(nb::handle tensor, DLDevice device) {
  const ExchangeApi* api = api_of(tensor);
  void* stream = nullptr;
  if (api->current_stream != nullptr &&
      api->current_stream(device.device_type, device.device_id, &stream) != 0)
    throw nb::python_error();
  return stream;
}

}  // namespace tuneyard::python
