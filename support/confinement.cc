#include "support/confinement.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "support/dynamic_library.h"
#include "support/error.h"
#include "support/text.h"

namespace tuneyard {
namespace {

/// With links resolved, or empty.
Path real_path(const Path& path) {
  std::error_code ignored;
  return std::filesystem::canonical(path, ignored);
}

bool lies_in(const Path& path, const Path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, path).in1 == folder.end();
}

bool is_passed_on(std::string_view name) {
  constexpr std::array kStarts{"PATH=",
                               "CPATH=",
                               "C_INCLUDE_PATH=",
                               "LIBRARY_PATH=",
                               "LD_LIBRARY_PATH=",
                               "CONDA_PREFIX=",
                               "LC_",
                               "TUNEYARD_",
                               "CUDA_",
                               "NVIDIA_",
                               "CUBLAS",
                               "CUDNN_",
                               "HIP_",
                               "HSA_",
                               "ROCM_",
                               "ROCR_",
                               "GPU_",
                               "MIOPEN_",
                               "OMP_",
                               "MKL_",
                               "ATEN_",
                               "TORCH_",
                               "PYTORCH_",
                               "TRITON_",
                               "NUMBA_",
                               "OPENBLAS_"};
  constexpr std::array kSecrets{"KEY", "TOKEN", "SECRET", "PASSWORD", "COORDINATOR", "REDIS"};
  return std::ranges::any_of(kStarts, [&](const char* each) { return name.starts_with(each); }) &&
         std::ranges::none_of(
             kSecrets, [&](const char* each) { return name.find(each) != std::string_view::npos; });
}

/// Landlock's first version is enough, since the filter of system calls does what later ones add.
class FileRules {
 public:
  static constexpr uint64_t kRead =
      LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
  static constexpr uint64_t kUse = kRead | LANDLOCK_ACCESS_FS_WRITE_FILE;
  /// No links or pipes, which would mislead whoever fetches a file from there.
  static constexpr uint64_t kOwn = kUse | LANDLOCK_ACCESS_FS_REMOVE_DIR |
                                   LANDLOCK_ACCESS_FS_REMOVE_FILE | LANDLOCK_ACCESS_FS_MAKE_DIR |
                                   LANDLOCK_ACCESS_FS_MAKE_REG;

  FileRules() {
    const landlock_ruleset_attr all{(LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1};
    rules_ =
        Descriptor(static_cast<int>(syscall(SYS_landlock_create_ruleset, &all, sizeof all, 0)));
    if (!rules_) {
      throw Error(
          "Landlock is not available ({}); it takes Linux 5.13 or later with 'landlock' among its "
          "security modules, and a container that lets its system calls through",
          system_message(errno));
    }
  }

  void hide(const Path& path) { hidden_.push_back(real_path(path)); }

  void allow(const Path& path, uint64_t access) const {
    const Descriptor file(open(path.c_str(), O_PATH | O_CLOEXEC));
    if (!file) return;
    std::error_code ignored;
    if (!std::filesystem::is_directory(path, ignored))
      access &= kUse & ~LANDLOCK_ACCESS_FS_READ_DIR;
    const landlock_path_beneath_attr rule{access, file.get()};
    if (syscall(SYS_landlock_add_rule, rules_.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) != 0)
      throw Error("Landlock cannot allow {}: {}", path.string(), system_message(errno));
  }

  /// A rule has no exceptions, so a folder that holds something hidden is allowed entry by entry.
  void allow_all_but_hidden(const Path& path) const {
    const Path real = real_path(path);
    if (std::ranges::any_of(hidden_, [&](const Path& each) { return lies_in(real, each); })) return;
    if (std::ranges::none_of(hidden_, [&](const Path& each) { return lies_in(each, real); })) {
      allow(path, kRead);
      return;
    }
    for (const Path& entry : files_matching(real, "*")) {
      if (real_path(entry) == entry) allow_all_but_hidden(entry);
    }
  }

  void enforce() const {
    if (syscall(SYS_landlock_restrict_self, rules_.get(), 0) != 0)
      throw Error("Landlock cannot be enforced: {}", system_message(errno));
  }

 private:
  Descriptor rules_;
  std::vector<Path> hidden_;
};

/// A worker in a container is often root.
void drop_privileges() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || syscall(SYS_capset, &header, none.data()) != 0)
    throw Error("cannot drop privileges: {}", system_message(errno));
}

}  // namespace

Confinement Confinement::usual(std::string program) {
  Confinement made{.program = std::move(program),
                   .readable = {"/etc/ld.so.cache", "/etc/localtime", "/dev/zero", "/dev/random",
                                "/dev/urandom", "/proc/cpuinfo", "/proc/meminfo", "/proc/stat",
                                "/sys/devices/system", "/sys/fs/cgroup", "/sys/kernel/mm"}};
  made.readable.emplace_back(made.program);
  for (const char* prefix : {"/", "/usr", "/usr/local"}) made.add_software(prefix);
  for (const char* variable : {"LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "C_INCLUDE_PATH"}) {
    for (const std::string& folder : split(environment(variable).value_or(""), ':')) {
      if (folder.starts_with('/')) made.readable.emplace_back(folder);
    }
  }
  std::ranges::move(loaded_libraries(), std::back_inserter(made.readable));
  return made;
}

void Confinement::add_software(const Path& prefix) {
  for (const char* name : {"bin", "include", "lib", "lib64", "libexec", "*-linux-gnu", "targets",
                           "nvvm", "llvm", "amdgcn", "hip"}) {
    for (Path& folder : files_matching(prefix, name)) {
      if (std::ranges::count(readable, folder) == 0) readable.push_back(std::move(folder));
    }
  }
}

bool Confinement::can_read(const Path& file) const {
  const Path real = real_path(file);
  const auto holds_it = [&](const Path& each) { return lies_in(real, each); };
  // Resolving all of them is slow, and few are links.
  return (std::ranges::any_of(readable, holds_it) ||
          std::ranges::any_of(readable, holds_it, real_path)) &&
         std::ranges::none_of(hidden, holds_it, real_path);
}

// Each word before the command is a letter for its kind, and a path.
Command Confinement::around(Command command, const Path& scratch) const {
  std::vector<std::string> words{program, std::string(kConfineCommand)};
  for (const Path& each : hidden) words.push_back("h" + each.string());
  for (const Path& each : readable) words.push_back("r" + each.string());
  for (const Path& each : gpus) words.push_back("g" + each.string());
  words.insert(words.end(), {"s" + scratch.string(), "--"});
  if (std::string& name = command.arguments[0]; name.find('/') != std::string::npos)
    name = std::filesystem::absolute(name);
  command.arguments.insert(command.arguments.begin(), words.begin(), words.end());
  command.environment.insert(command.environment.end(), variables.begin(), variables.end());
  return command;
}

void become_confined(std::span<char*> words) {
  FileRules rules;
  std::string scratch;
  bool uses_gpu = false;
  for (; !words.empty() && words[0] != std::string_view("--"); words = words.subspan(1)) {
    const char kind = *words[0];
    const char* path = kind != '\0' ? words[0] + 1 : "";
    if (kind == 'h') rules.hide(path);
    if (kind == 'r') rules.allow_all_but_hidden(path);
    if (kind == 'g') rules.allow(path, FileRules::kUse);
    if (kind == 's') rules.allow(scratch = path, FileRules::kOwn);
    uses_gpu = uses_gpu || kind == 'g';
  }
  if (words.size() < 2 || chdir(scratch.c_str()) != 0)
    throw InputError("{} is for Tuneyard's own use", kConfineCommand);
  rules.allow("/dev/null", FileRules::kUse);
  // CUDA names its threads by writing there. The rule lasts only while the folder is held open.
  const Descriptor own_folder(open("/proc/self", O_PATH));
  rules.allow("/proc/self", FileRules::kUse);

  std::vector<std::string> variables{"HOME=" + scratch, "TMPDIR=" + scratch, "CCACHE_DISABLE=1"};
  for (char** each = environ; *each != nullptr; ++each) {
    const std::string_view variable = *each;
    if (is_passed_on(variable.substr(0, variable.find('=') + 1))) variables.emplace_back(variable);
  }
  std::vector<char*> pointers(variables.size() + 1);
  std::ranges::transform(variables, pointers.begin(),
                         [](std::string& each) { return each.data(); });

  drop_privileges();
  rules.enforce();
  filter_system_calls(uses_gpu);
  execvpe(words[1], &words[1], pointers.data());
  throw Error("cannot start {} in confinement: {}", words[1], system_message(errno));
}

void Confinement::add_gpu_drivers() {
  // NVIDIA's, a Jetson's, AMD's, and WSL's.
  gpus = {"/dev/kfd", "/dev/dxg"};
  for (const char* name : {"nvidia*", "nvgpu", "nvhost*", "nvmap", "host1x-fence"})
    std::ranges::copy(files_matching("/dev", name), std::back_inserter(gpus));
  std::ranges::copy(files_matching("/dev/dri", "renderD*"), std::back_inserter(gpus));
  for (const char* path :
       {"/proc/driver", "/proc/devices", "/proc/modules", "/proc/version", "/proc/sys/vm",
        "/proc/sys/kernel", "/sys/devices", "/sys/bus", "/sys/class", "/sys/dev", "/sys/module",
        "/sys/firmware/devicetree", "/usr/share/libdrm", "/usr/share/nvidia", "/opt/amdgpu"})
    readable.emplace_back(path);
  for (const char* path :
       {"/sys/devices", "/sys/bus", "/sys/class", "/etc/nvpmodel.conf", "/var/lib/nvpmodel"})
    readable.push_back(system_path(path));
}

}  // namespace tuneyard
