// LibTorch, which is opened on demand so that nothing else links it. The code that includes its
// headers is compiled against the LibTorch at hand, the first time that it is needed.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/graph/graph.h"
#include "support/files.h"
#include "tunable/hardware.h"

namespace tuneyard::aten {

/// A folder with LibTorch's lib/ and include/, such as that of Python's torch package.
struct Installation {
  Path root;
  std::string build;  ///< As in "2.16.0+cu132".
};

/// The one that this process has loaded, else that of TUNEYARD_TORCH_ROOT, else that of
/// TUNEYARD_PYTHON or python3. It does not load it. Throws InputError if the variable is wrong.
std::optional<Installation> find_installation();
/// That one. Throws Error, with the remedy, if there is none or it is too old.
Installation usable_installation();

/// Loads its libraries, for `LibTorch::open`. Returns the back end whose GPUs it may be able to
/// use: "cuda", "hip" or nothing. Throws Error.
std::string load_libraries(const Installation& installation);

/// For `Device::version_of`, which gives its build.
inline constexpr const char* kLibTorch = "LibTorch";

/// Memory of a value on some device, which lasts as long as `owner` if there is one.
struct Memory {
  std::byte* data = nullptr;  ///< The first element.
  std::shared_ptr<void> owner;
  bool is_libtorchs = false;  ///< Then `owner` is a c10::StorageImpl that starts at `data`.
};

/// Nodes that have been looked up in the dispatcher. Safe from several threads.
class Sequence {
 public:
  virtual ~Sequence() = default;

  /// Takes the memory of the `inputs` that it was made with, and gives that of its `outputs`, which
  /// is fresh and has the graph's strides. It records no gradients, ignores autocast, and drops
  /// each temporary after its last use. Throws Error, which names the node.
  virtual std::vector<Memory> run(const std::vector<std::byte*>& inputs) const = 0;
};

/// Safe from several threads, and never unloaded. Its functions throw Error. A `device` is "cpu",
/// "cuda:0" or "hip:0", whatever LibTorch calls AMD's. Work on a GPU is queued on the thread's
/// current stream there, for which memory is allocated too.
class LibTorch {
 public:
  /// Loads it the first time. The module comes from the folder `prebuilt` if that has this
  /// LibTorch's, else from the user's cache folder, where it is compiled if need be. Throws Error
  /// with the remedy.
  static const LibTorch& open(const Path& prebuilt = {});

  virtual ~LibTorch() = default;

  virtual const Installation& installation() const = 0;
  /// The compiled module, which a `prebuilt` folder should have under the same name.
  virtual Path module_file() const = 0;
  /// Whether its operators can run there.
  virtual bool serves(const std::string& device) const = 0;

  /// `inputs` are the roots that `nodes` read and do not compute, and `outputs` roots that they do.
  virtual std::unique_ptr<Sequence> prepare(const graph::Graph& graph,
                                            const std::vector<int>& nodes,
                                            const std::vector<int>& inputs,
                                            const std::vector<int>& outputs,
                                            const std::string& device) const = 0;

  /// From its own allocator, and never null.
  virtual Memory allocate(int64_t bytes, const std::string& device) const = 0;

  struct Strided {
    std::byte* data = nullptr;
    Shape strides;
    std::string device = "cpu";
  };
  /// The elements of a tensor with the type and shape of `like`.
  virtual void copy(const graph::Value& like, const Strided& from, const Strided& to) const = 0;

  virtual void* current_stream(const std::string& device) const = 0;
  /// Makes the device and the stream the current ones, until the result is dropped.
  virtual std::shared_ptr<void> enter_stream(const std::string& device, void* stream) const = 0;
  /// Captures what `enqueue` queues on the current stream, which must not be the default one. The
  /// result replays that on whichever is current then, and owns what `enqueue` has allocated.
  virtual std::function<void()> capture(const std::function<void()>& enqueue) const = 0;

  /// Of the generators that random nodes use.
  virtual void seed(uint64_t seed) const = 0;
  /// Tells OpenMP of LibTorch's number of threads, which a new thread does not know.
  virtual void adopt_threads() const = 0;

  /// The switches that trade precision for speed, such as TF32, where they are not at LibTorch's
  /// defaults, as in "cudnn_tf32=0 matmul=high".
  virtual std::string precision() const = 0;
  /// Sets all of them, from such a text.
  virtual void set_precision(const std::string& text) const = 0;
};

}  // namespace tuneyard::aten
