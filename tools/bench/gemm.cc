// Tunes the suite's matrix products and times them in turns with OpenBLAS, at equal threads.
// OpenBLAS is opened here and only here.
#include <dlfcn.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "executor/kernel_executor.h"
#include "kernels/cpu/host.h"
#include "kernels/cpu/target.h"
#include "kernels/mapper.h"
#include "runtime/client/jobs.h"
#include "runtime/sweep/manifest.h"
#include "support/clock.h"
#include "support/process.h"
#include "support/statistics.h"
#include "support/text.h"

namespace tuneyard {
namespace {

constexpr double kGoal = 0.85;
constexpr int kRounds = 21;

class OpenBlas {
 public:
  OpenBlas(const std::string& path, const cpu::Target& target)
      : library_(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) {
    if (library_ == nullptr) throw Error("cannot open OpenBLAS: {}", dlerror());
    function<void(int)>("openblas_set_num_threads")(target.threads);
    // It falls back to slow kernels, silently, on a CPU that it does not know.
    const std::map<std::string_view, std::string_view> fitting{
        {"avx512", "skylakex cooperlake sapphirerapids"}, {"avx2", "haswell zen"}};
    const std::string core = lowercase(function<const char*()>("openblas_get_corename")());
    if (fitting.contains(target.isa.name) &&
        std::ranges::count(split(fitting.at(target.isa.name), ' '), core) == 0) {
      throw Error(
          "OpenBLAS runs its {} kernels, which do not use this CPU's {}; set OPENBLAS_CORETYPE",
          core, target.isa.name);
    }
    const int threads = function<int()>("openblas_get_num_threads")();
    if (threads != target.threads)
      throw Error("OpenBLAS uses {} threads instead of {}", threads, target.threads);
    sgemm_ = function<Sgemm>("cblas_sgemm");
  }

  std::string describe() const { return function<const char*()>("openblas_get_config")(); }

  void multiply(const Tensor& a, const Tensor& b, bool transposed, const Tensor& c) const {
    constexpr int kRowMajor = 101;
    constexpr int kAsItIs = 111;
    constexpr int kTransposed = 112;
    const auto side = [](const Tensor& matrix, int axis) {
      return static_cast<int>(matrix.shape[axis]);
    };
    sgemm_(kRowMajor, kAsItIs, transposed ? kTransposed : kAsItIs, side(c, 0), side(c, 1),
           side(a, 1), 1, a.data, side(a, 1), b.data, side(b, 1), 0, c.data, side(c, 1));
  }

 private:
  using Sgemm = void(int, int, int, int, int, int, float, const void*, int, const void*, int, float,
                     void*, int);

  /// The builds on PyPI put a prefix on every name.
  template <typename Function>
  Function* function(const std::string& name) const {
    void* address = dlsym(library_, ("scipy_" + name).c_str());
    if (address == nullptr) address = dlsym(library_, name.c_str());
    if (address == nullptr) throw Error("OpenBLAS has no {}", name);
    return reinterpret_cast<Function*>(address);
  }

  void* library_;
  Sgemm* sgemm_ = nullptr;
};

Workload suite_workload(const Path& manifest, std::string_view name) {
  for (SweepCase& each : read_manifest(manifest)) {
    if (each.name == name) return std::move(each.workload);
  }
  throw Error("{} has no workload called {}", manifest.string(), name);
}

Tensor random_matrix(const TensorInfo& info, Random& random) {
  Tensor matrix = Tensor::allocate(info);
  Shape position(2);
  do {
    matrix.set(position, {.real = 2 * random.unit() - 1});
  } while (advance(position, matrix.shape));
  return matrix;
}

void require_agreement(const Tensor& ours, const Tensor& theirs, int64_t terms) {
  Shape position(2);
  do {
    if (!(std::fabs(ours.get(position).real - theirs.get(position).real) <=
          0x1p-21 * static_cast<double>(terms))) {
      throw Error("the results differ at ({})", join(position));
    }
  } while (advance(position, ours.shape));
}

/// The median time of a call, once the other side's threads have stopped spinning and ours are
/// warm.
double take_turn(const std::function<void()>& call) {
  sleep_seconds(0.2);
  for (const double warm = monotonic_seconds() + 0.05; monotonic_seconds() < warm;) call();
  std::vector<double> times;
  for (const double end = monotonic_seconds() + 0.1;
       monotonic_seconds() < end || times.size() < 5;) {
    const double start = monotonic_seconds();
    call();
    times.push_back(monotonic_seconds() - start);
  }
  return median(times);
}

bool compare(const std::string& name, const Workload& workload, const OpenBlas& blas,
             double seconds) {
  const TemporaryFolder folder;
  const ClientSettings settings{.cache = CacheFolder(folder.path()),
                                .program = Path(own_executable()).parent_path() / "tuneyard"};
  const double start = monotonic_seconds();
  const Answer answer =
      run_job(settings, {.workload = workload, .device = "cpu", .budget = {.seconds = seconds}})
          .front();
  const double tuning = monotonic_seconds() - start;
  if (!answer.error.empty()) throw Error("{}", answer.error);

  const Kernel kernel = analyse(workload).kernel;
  const auto mapper = make_mapper(kernel, answer.hardware);
  const auto build = [&](const Point& point) {
    return compile(kernel, mapper->generate(point), {{answer.hardware}}, settings.cache.binaries());
  };
  const auto tuned = build(mapper->space().point_of(answer.winner.options));
  const auto untuned = build(mapper->space().default_point());
  Random random(1);
  const std::vector<Tensor> inputs{random_matrix(kernel.tensors[0], random),
                                   random_matrix(kernel.tensors[1], random)};
  const Tensor output = Tensor::allocate(kernel.tensors[2]);
  const std::vector<std::function<void()>> contenders{
      [&] { blas.multiply(inputs[0], inputs[1], workload.entry == "matmul_transposed", output); },
      [&] { tuned->run(inputs, {output}); }, [&] { untuned->run(inputs, {output}); }};
  contenders[0]();
  for (const auto* executor : {&tuned, &untuned})
    require_agreement((*executor)->run(inputs)[0], output, inputs[0].shape[1]);

  // The machine drifts, so a ratio is taken within a round, and then the median of the rounds.
  std::vector<std::vector<double>> rates(contenders.size());
  std::vector<std::vector<double>> ratios(contenders.size());
  for (int round = 0; round < kRounds; ++round) {
    for (size_t turn = 0; turn < contenders.size(); ++turn) {
      const size_t i = (round + turn) % contenders.size();
      rates[i].push_back(work_of(kernel).operations / take_turn(contenders[i]) / 1e9);
    }
    for (size_t i = 0; i < contenders.size(); ++i)
      ratios[i].push_back(rates[i].back() / rates[0].back());
  }
  fmt::print("| {} | {:.0f} | {:.0f} | {:.0f}% | {:.0f}% | {:.1f} s | {} |\n", name,
             median(rates[0]), median(rates[1]), 100 * median(ratios[1]), 100 * median(ratios[2]),
             tuning, answer.trials);
  std::fflush(stdout);
  return median(ratios[1]) >= kGoal;
}

int run(const std::vector<std::string>& arguments) {
  if (arguments.size() < 2 || arguments.size() > 3)
    throw Error("usage: bench-gemm MANIFEST OPENBLAS_LIBRARY [TUNING_TIME]");
  const double seconds = arguments.size() > 2 ? parse_duration(arguments[2]) : 60;
  const HardwareClass hardware = cpu::host_hardware();
  const OpenBlas blas(arguments[1], cpu::Target::of(hardware));
  fmt::print(
      "{}\n{}\n\n| Workload | OpenBLAS GFLOP/s | Tuned GFLOP/s | Tuned ÷ OpenBLAS | Default ÷ "
      "OpenBLAS | Tuning | Trials |\n"
      "|---|---|---|---|---|---|---|\n",
      hardware.describe(), blas.describe());
  bool reached = true;
  for (const char* name : {"matmul_300", "matmul_1024", "transposed_wide"}) {
    reached = compare(name, suite_workload(arguments[0], name), blas, seconds) && reached;
  }
  fmt::print("\nThe goal of {:.0f}% is {}.\n", 100 * kGoal, reached ? "met" : "missed");
  return reached ? 0 : 1;
}

}  // namespace
}  // namespace tuneyard

int main(int count, char** words) {
  try {
    return tuneyard::run({words + 1, words + count});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
