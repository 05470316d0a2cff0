// Tells, in a load or two for each, that none of some Python objects has been changed.
#include <array>
#include <cstring>
#include <vector>

#include "python/bindings/bindings.h"

namespace tuneyard::python {
namespace {

/// Each object is taken without what it refers to, other than its own dictionary. Tuples, slots and
/// the order of an OrderedDict are not covered. It rests on the versions of dictionaries, which
/// Python 3.13 does not keep for instances, so from then on it never holds.
class Snapshot {
 public:
  explicit Snapshot(const nb::list& objects) {
    for (const nb::handle object : objects) add(object.ptr());
  }

  // In order, since a list's items may have been freed once its header has changed.
  bool holds() const {
    for (const auto& [address, value] : words_) {
      uintptr_t now = 0;
      std::memcpy(&now, address, sizeof now);
      if (now != value) return false;
    }
    return kIsPossible;
  }

  /// Its objects may refer back to its owner, so the garbage collector has to see them.
  static int traverse(PyObject* self, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(self));
    if (nb::inst_ready(self)) Py_VISIT(nb::inst_ptr<Snapshot>(self)->kept_.ptr());
    return 0;
  }

 private:
  static constexpr bool kIsPossible = PY_VERSION_HEX < 0x030D0000;

  void note(const void* address) {
    uintptr_t value = 0;
    std::memcpy(&value, address, sizeof value);
    words_.emplace_back(address, value);
  }

  /// What it points to is kept, so that no other object comes to have that address.
  void note_reference(PyObject* const* address) {
    note(static_cast<const void*>(address));
    if (*address != nullptr) kept_.append(nb::handle(*address));
  }

  void add([[maybe_unused]] PyObject* object) {
#if PY_VERSION_HEX < 0x030D0000
    kept_.append(nb::handle(object));
    if (PyType_HasFeature(Py_TYPE(object), Py_TPFLAGS_HEAPTYPE) != 0)
      note_reference(reinterpret_cast<PyObject**>(&object->ob_type));
    if (PyDict_Check(object)) {
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
      note(&reinterpret_cast<PyDictObject*>(object)->ma_version_tag);
#pragma GCC diagnostic pop
    } else if (PyList_Check(object)) {
      auto* list = reinterpret_cast<PyListObject*>(object);
      note(&list->ob_base.ob_size);
      note(static_cast<const void*>(&list->ob_item));
      for (Py_ssize_t i = 0; i < PyList_GET_SIZE(object); ++i) note_reference(&list->ob_item[i]);
    } else if (PyCell_Check(object)) {
      note_reference(&reinterpret_cast<PyCellObject*>(object)->ob_ref);
    } else if (PyFunction_Check(object)) {
      auto* function = reinterpret_cast<PyFunctionObject*>(object);
      for (PyObject** part : {&function->func_code, &function->func_name, &function->func_defaults,
                              &function->func_kwdefaults})
        note_reference(part);
    } else if (PyType_Check(object)) {
      note_reference(&reinterpret_cast<PyTypeObject*>(object)->tp_mro);
    }
    // An OrderedDict's attributes are never read, and there are six of them to a module.
    if (PyODict_CheckExact(object)) return;
    if (PyObject** dictionary = _PyObject_GetDictPtr(object)) {
      note_reference(dictionary);
      if (*dictionary != nullptr) add(*dictionary);
    }
#endif
  }

  nb::list kept_;
  std::vector<std::pair<const void*, uintptr_t>> words_;
};

}  // namespace

void bind_snapshot(nb::module_& module) {
  static const std::array<PyType_Slot, 2> slots{
      {{Py_tp_traverse, reinterpret_cast<void*>(&Snapshot::traverse)}, {0, nullptr}}};
  nb::class_<Snapshot>(module, "Snapshot", nb::type_slots(slots.data()))
      .def(nb::init<const nb::list&>())
      .def("holds", &Snapshot::holds);
}

}  // namespace tuneyard::python
