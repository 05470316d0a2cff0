// The tensors that candidates run on. They are made, examined and compared where they lie, so that
// a GPU's trial moves only a sample of them to the host.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "executor/argument.h"
#include "harness/guarded_memory.h"
#include "harness/input_ranges.h"
#include "ir/tolerance.h"
#include "support/random.h"
#include "tunable/builder.h"

namespace tuneyard {

/// A search of a tensor gives no more elements than this.
inline constexpr int kMostSuspects = 32;

struct Difference {
  int64_t element = 0;
  double tolerances = 0;  ///< Infinite if only one of the two values is finite.
};

/// Elements are numbered by their place in memory.
class TrialTensor {
 public:
  explicit TrialTensor(TensorInfo info) : info_(std::move(info)) {}
  TrialTensor(const TrialTensor&) = delete;
  TrialTensor& operator=(const TrialTensor&) = delete;
  virtual ~TrialTensor() = default;

  const TensorInfo& info() const { return info_; }
  int64_t count() const { return info_.bytes() / bytes_of(info_.type); }
  /// Its address on its device.
  virtual std::byte* data() const = 0;

  virtual void make_up(const InputRange& range, InputKind kind, Random& random) = 0;
  virtual void fill(uint8_t byte) = 0;
  /// `write` gets host memory to put all the elements in.
  virtual void write(const std::function<void(std::byte*)>& write) = 0;
  /// From an address on the same device. On a GPU it is only queued.
  virtual void copy_from(std::byte* other) = 0;
  /// From now on nothing may write to it.
  virtual void seal() = 0;

  virtual bool are_margins_intact() const = 0;
  /// False only if it is sealed and has been written to.
  virtual bool is_unchanged() const = 0;

  /// Of a sealed one, for many single reads.
  virtual Scalar sealed_at(int64_t element) const = 0;
  virtual std::vector<Scalar> at(std::span<const int64_t> elements) const = 0;
  /// All of it, as it is now. From a GPU that is slow.
  virtual const std::byte* on_host() const = 0;

  /// A fair sample of the elements that have the bits of `pattern`, ascending.
  virtual std::vector<int64_t> find(uint64_t pattern) const = 0;
  /// Where the tensor at `actual`, on the same device, is more than `beyond` tolerances from this
  /// one. The worst element comes first, and then some that are nearly as bad.
  virtual std::vector<Difference> compare(std::byte* actual, Tolerance tolerance,
                                          double beyond) const = 0;

 protected:
  /// A bool is read as its byte, so that one which was not written shows.
  Scalar load(const void* element) const {
    return load_scalar(element, info_.type == ScalarType::Bool ? ScalarType::UInt8 : info_.type);
  }

 private:
  TensorInfo info_;
};

using TrialTensors = std::vector<std::unique_ptr<TrialTensor>>;

/// Makes the tensors of one device, and must outlive them. Throws as gpu::Context does.
class TrialMemory {
 public:
  virtual ~TrialMemory() = default;

  virtual bool is_gpu() const = 0;
  virtual bool has_matrix_units() const = 0;
  virtual std::unique_ptr<TrialTensor> allocate(const TensorInfo& info, GuardedMemory::Fit fit) = 0;
  /// The outputs that the default schedule gives, sealed; none on a CPU with no C compiler. Throws
  /// Error, and InputError if the inputs lead outside a tensor.
  TrialTensors compute(const Kernel& kernel, std::span<TrialTensor* const> inputs);

 private:
  /// Runs it to its end, unless there is no compiler.
  virtual bool run_default(const Kernel& kernel, std::span<const Argument> arguments) = 0;
};

TrialMemory& host_memory();

/// Among an even spread of its elements.
double typical_size(const TrialTensor& values);

/// The step of a walk through `count` elements that spreads evenly and in the end reaches all.
int64_t spreading_step(int64_t count);

}  // namespace tuneyard
