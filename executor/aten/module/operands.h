// A node's arguments, in the types that its operator's schema asks for.
#pragma once

#include <ATen/core/ivalue.h>
#include <ATen/core/jit_type.h>
#include <ATen/ops/scalar_tensor.h>

#include "executor/aten/module/layout.h"

namespace tuneyard::aten::bridge {

using Kind = Argument::Kind;

/// An argument, or an item of one: a constant, a value, or a list that has values.
struct Operand {
  c10::IValue constant;
  int value = -1;
  c10::TypePtr item_type;
  std::vector<Operand> items;

  bool is_constant() const { return value < 0 && items.empty(); }
};

inline at::Tensor wrapped_number(const Argument& given) {
  at::Tensor tensor =
      given.kind == Kind::Real
          ? at::scalar_tensor(given.real, at::kDouble)
          : at::scalar_tensor(given.integer, given.kind == Kind::Bool ? at::kBool : at::kLong);
  tensor.unsafeGetTensorImpl()->set_wrapped_number(true);
  return tensor;
}

inline c10::IValue number_of(const Argument& given, c10::TypeKind wanted) {
  const bool is_real = given.kind == Kind::Real;
  if (wanted == c10::TypeKind::TensorType) return wrapped_number(given);
  if (wanted == c10::TypeKind::FloatType)
    return is_real ? given.real : static_cast<double>(given.integer);
  if (is_real) return given.real;
  if (wanted == c10::TypeKind::BoolType ||
      (given.kind == Kind::Bool && wanted != c10::TypeKind::IntType))
    return given.integer != 0;
  return given.integer;
}

inline Operand operand_of(const Argument& given, c10::TypePtr type, int length, at::Device device);

/// One number stands for all `length` of them.
inline Operand list_of(const Argument& given, const c10::TypePtr& item_type, int length,
                       at::Device device) {
  const Items<Argument> items = given.kind == Kind::List ? given.items : Items<Argument>{&given, 1};
  Operand list{.item_type = item_type};
  list.items.reserve(items.count);
  for (const Argument& item : items) list.items.push_back(operand_of(item, item_type, 0, device));
  if (items.count == 1 && length > 1) list.items.resize(length, Operand(list.items[0]));
  if (!std::ranges::all_of(list.items, &Operand::is_constant)) return list;
  c10::impl::GenericList constants(item_type);
  constants.reserve(list.items.size());
  for (const Operand& item : list.items) constants.push_back(item.constant);
  return {constants};
}

inline Operand operand_of(const Argument& given, c10::TypePtr type, int length, at::Device device) {
  const bool is_optional = type->kind() == c10::TypeKind::OptionalType;
  if (is_optional) type = type->containedType(0);
  const c10::TypeKind wanted = type->kind();
  if (wanted == c10::TypeKind::DeviceObjType) return {device};
  if (given.kind == Kind::None && is_optional) return {};
  if (given.kind == Kind::None && wanted == c10::TypeKind::TensorType) return {at::Tensor()};
  if (wanted == c10::TypeKind::ListType)
    return list_of(given, type->containedType(0), length, device);
  if (given.kind == Kind::Tensor && wanted == c10::TypeKind::TensorType)
    return {.value = static_cast<int>(given.integer)};
  if (given.kind == Kind::Text && wanted == c10::TypeKind::StringType) return {given.text};
  if (given.kind == Kind::Type && wanted == c10::TypeKind::IntType) return {type_named(given.text)};
  if (given.kind == Kind::Bool || given.kind == Kind::Integer || given.kind == Kind::Real)
    return {number_of(given, wanted)};
  fail("it has no ", type->str(), " for '", given.name, "'");
}

}  // namespace tuneyard::aten::bridge
