// What the printers for C, CUDA and HIP spell alike.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kernels/nest.h"

namespace tuneyard::nest {

std::string name_of(Register value);
/// With commas between them, and `prefix` before each.
std::string list_of(const std::vector<Register>& values, std::string_view prefix = "");
std::string affine_text(const Affine& value);
std::string element_text(int buffer, const Affine& address);
std::string integer_literal(int64_t value);
/// Of an operation that C writes between its operands.
std::string_view symbol_of(Op op);
/// As in "f32" and "u8".
std::string type_name(ScalarType type);
/// The type of a buffer's elements in source text.
ScalarType stored_type(ScalarType type);

/// Prints statements, and leaves types and expressions to a subclass.
class BlockPrinter {
 public:
  virtual ~BlockPrinter() = default;

 protected:
  virtual std::string type_of(Register value) = 0;
  virtual std::string text_of(const Operation& operation) = 0;
  virtual std::string text_of(const Store& store) = 0;
  /// What follows `#pragma`.
  virtual std::string_view unroll_pragma() const = 0;
  virtual std::string text_of(const Barrier& barrier);
  virtual std::string text_of(const Copy& copy);
  virtual std::string text_of(const Prefetch& prefetch);

  std::string declaration(Register value) { return type_of(value) + " " + name_of(value); }
  void line(std::string_view content);
  /// `opening` has lines to go before the statements.
  void print_block(const std::string& head, const Block& block,
                   const std::vector<std::string>& opening = {});
  std::string take_text() { return std::move(text_); }

 private:
  void print(const Statement& statement);

  std::string text_;
  size_t depth_ = 0;
};

}  // namespace tuneyard::nest
