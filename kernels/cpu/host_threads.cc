#include "kernels/cpu/host_threads.h"

#include <dlfcn.h>

#include <algorithm>
#include <exception>
#include <mutex>
#include <vector>

#include "support/files.h"
#include "support/fork.h"
#include "support/text.h"

namespace tuneyard::cpu {
namespace {

/// GNU's entry points, which LLVM's and Intel's runtimes have too.
struct OpenMp {
  template <typename Function>
  static Function* find(const char* name) {
    return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
  }

  using Parallel = void(void (*body)(void*), void* data, unsigned threads, unsigned flags);
  Parallel* parallel = find<Parallel>("GOMP_parallel");
  int (*own_number)() = find<int()>("omp_get_thread_num");
  int (*most_threads)() = find<int()>("omp_get_max_threads");

  /// On all of its threads, since a smaller region would end the others.
  void run(void (*body)(void*), void* data) const { parallel(body, data, 0, 0); }
  bool is_loaded() const {
    return parallel != nullptr && own_number != nullptr && most_threads != nullptr;
  }
};

const OpenMp& open_mp() {
  static const OpenMp found;
  return found;
}

/// A parallel region for one loop, which is quicker to start than a `Team`. It shares tasks out as
/// a ThreadPool does, so that a kernel runs as it did when it was timed.
struct Loop {
  struct alignas(64) Stretch {
    std::atomic<long> taken = 0;
  };

  int threads;
  long tasks;
  TaskFunction* run;
  void* frame;
  std::vector<Stretch> stretches;

  static void work(void* data) {
    Loop& loop = *static_cast<Loop*>(data);
    const int thread = open_mp().own_number();
    for (int turn = 0; turn < loop.threads && thread < loop.threads; ++turn) {
      const int owner = (thread + turn) % loop.threads;
      const long start = loop.tasks * owner / loop.threads;
      const long end = loop.tasks * (owner + 1) / loop.threads;
      std::atomic<long>& taken = loop.stretches[owner].taken;
      for (long task = start + taken++; task < end; task = start + taken++)
        loop.run(loop.frame, task, thread);
    }
  }
};

/// A parallel region whose first thread runs `body` while the others help it.
struct Team {
  const std::function<void()>& body;
  int threads;
  ThreadPool pool{threads};
  std::exception_ptr error;

  /// That which this thread leads.
  static Team*& current() {
    thread_local Team* team = nullptr;
    return team;
  }

  static void join(void* data) {
    Team& team = *static_cast<Team*>(data);
    if (const int thread = open_mp().own_number(); thread > 0) {
      if (thread < team.threads) team.pool.help(thread);
      return;
    }
    current() = &team;
    try {
      team.body();
    } catch (...) {
      team.error = std::current_exception();
    }
    current() = nullptr;
    team.pool.dismiss();
  }
};

/// GNU's OpenMP hangs in a forked child, which this may have been before this code was loaded.
bool is_forked() {
  static const bool was_forked = [] {
    constexpr int64_t kForkedWithoutExec = 0x40;
    constexpr size_t kFlagsField = 7;  // After the name, which may have anything in it.
    const std::string status = read_value("/proc/self/stat");
    const std::vector<std::string> fields = split(status.substr(status.rfind(')') + 1), ' ');
    return fields.size() > kFlagsField &&
           (parse_integer(fields[kFlagsField]).value_or(0) & kForkedWithoutExec) != 0;
  }();
  return was_forked;
}

bool has_open_mp() { return open_mp().is_loaded() && fork_depth() == 0 && !is_forked(); }

int allowed_threads() {
  return open_mp().is_loaded() ? std::min(open_mp().most_threads(), kMaxThreads) : kMaxThreads;
}

struct OwnThreads {
  std::mutex turn;
  ThreadPool pool;
};

}  // namespace

void with_host_threads(const std::function<void()>& body) {
  if (Team::current() != nullptr || !has_open_mp() || allowed_threads() == 1) {
    body();
    return;
  }
  Team team{body, allowed_threads()};
  open_mp().run(Team::join, &team);
  if (team.error) std::rethrow_exception(team.error);
}

void run_on_host_threads(void* /*pool*/, int threads, long tasks, TaskFunction* run, void* frame) {
  Team* team = Team::current();
  threads = std::min(threads, team != nullptr ? team->threads : allowed_threads());
  if (threads <= 1) {
    for (long task = 0; task < tasks; ++task) run(frame, task, 0);
  } else if (team != nullptr) {
    ThreadPool::parallel_for(&team->pool, threads, tasks, run, frame);
  } else if (has_open_mp()) {
    Loop loop{threads, tasks, run, frame, std::vector<Loop::Stretch>(threads)};
    open_mp().run(Loop::work, &loop);
  } else {
    auto& own = of_this_process<OwnThreads>();
    const std::lock_guard lock(own.turn);
    ThreadPool::parallel_for(&own.pool, threads, tasks, run, frame);
  }
}

}  // namespace tuneyard::cpu
