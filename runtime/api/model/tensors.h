// A model's values as callers' tensors. These throw InputError.
#pragma once

#include <optional>
#include <string>

#include "executor/plan/constants.h"
#include "tuneyard/model.h"

namespace tuneyard::tt {

DLDataType type_of(const graph::Value& value);

plan::Strided strided(const DLTensor& tensor);
plan::Strided strided(const OwnedTensor& tensor);
std::vector<plan::Strided> views_of(const std::vector<OwnedTensor>& tensors);
OwnedTensor owned(const graph::Value& value, plan::Memory memory, const std::string& device);

/// How `tensor` differs from `value` on `device`, as in "expected ..., but received ...". With no
/// `device`, any will do.
std::optional<std::string> mismatch(const DLTensor& tensor, const graph::Value& value,
                                    const std::string& device);

/// Refuses a tensor that the graph writes if it could share memory with another, or with itself.
/// `values` has the graph's at the sizes of the call.
void check_writes(const graph::Graph& graph, const std::vector<const graph::Value*>& values,
                  const std::map<int, plan::Strided>& given);

}  // namespace tuneyard::tt
