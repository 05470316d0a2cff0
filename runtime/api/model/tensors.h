// A model's values as callers' tensors. These throw InputError.
#pragma once

#include <optional>
#include <string>

#include "executor/argument.h"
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

/// A graph's weights, with the memory that each lies in.
struct Weights {
  Weights(const graph::Graph& graph, std::vector<OwnedTensor> given);

  std::vector<OwnedTensor> tensors;
  std::vector<ByteRange> ranges;
};

/// The input or the weight that is the value `root`.
plan::Strided given_as(int root, const graph::Graph& graph,
                       const std::vector<plan::Strided>& inputs, const Weights& weights);

/// Refuses a tensor that the graph writes if it could share memory with another, or with itself.
/// `values` has the graph's at the sizes of the call.
void check_writes(const graph::Graph& graph, const std::vector<const graph::Value*>& values,
                  const std::vector<plan::Strided>& inputs, const Weights& weights);

}  // namespace tuneyard::tt
