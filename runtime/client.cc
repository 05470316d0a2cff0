#include "runtime/client.h"

#include <algorithm>

#include "cache/lookup.h"
#include "kernels/mapper.h"
#include "protocol/session.h"
#include "runtime/local_coordinator.h"
#include "support/log.h"
#include "support/text.h"
#include "tuner/strategy.h"
#include "worker/discovery.h"
#include "worker/input_ranges.h"

namespace tuneyard {
namespace {

constexpr double kConnectSeconds = 5;
constexpr double kReconnectSeconds = 60;
constexpr double kCancelSeconds = 0.7;
constexpr double kWorkerSeconds = 1;
constexpr double kLookAgainSeconds = 0.2;

std::optional<std::vector<Answer>> answer_from_store(const CacheFolder& cache,
                                                     const JobRequest& request,
                                                     const Analysis& analysis,
                                                     const std::vector<LocalDevice>& devices) {
  const Store store = Store::open_for_lookups(cache);
  std::vector<Answer> answers;
  for (const Device& device : devices) {
    if (std::ranges::count(answers, device.hardware, &Answer::hardware) > 0) continue;
    const auto mapper = make_mapper(analysis.kernel, device.hardware);
    Lookup lookup = look_up(store, Key::of(analysis, device, request.timing), mapper->space());
    if (!lookup.settles(request)) return std::nullopt;
    answers.push_back(std::move(lookup.answer));
  }
  return answers;
}

std::string checked_address(const ClientSettings& settings) {
  check_address(settings.coordinator, settings.insecure || settings.credentials);
  return settings.coordinator;
}

/// One job's dealings with a coordinator.
class Conversation {
 public:
  explicit Conversation(LocalCoordinator& local)
      : address_(local.address()), local_(&local), session_(address_, {}, {}) {}
  explicit Conversation(const ClientSettings& settings)
      : address_(checked_address(settings)), session_(address_, settings.credentials, {}) {}
  Conversation(const Conversation&) = delete;
  Conversation& operator=(const Conversation&) = delete;

  ~Conversation() {
    try {
      if (!session_.send(message::Goodbye{})) return;
      const auto farewell = await<message::Farewell>(kLookAgainSeconds);
      if (farewell && farewell->closing && local_ != nullptr) local_->await_end();
    } catch (const std::exception& error) {
      write_log(LogLevel::Debug, error.what());
    }
  }

  void connect() {
    if (!await<message::Welcome>(kConnectSeconds)) throw unreachable();
  }

  std::vector<Answer> run(const JobRequest& request, const JobObserver& observer) {
    bool submitted = false;
    double served_at = monotonic_seconds();
    while (observer.interrupt < 0 || !wait_readable(observer.interrupt, 0)) {
      const double patience = submitted || local_ != nullptr ? kReconnectSeconds : kConnectSeconds;
      if (session_.silence_seconds() > patience) throw unreachable();
      if (local_ != nullptr && !session_.is_welcome()) local_->ensure_running();
      std::optional<Message> received = session_.receive(kLookAgainSeconds, {observer.interrupt});
      if (!received) continue;
      if (std::holds_alternative<message::Welcome>(*received)) {
        if (std::exchange(submitted, true))
          log(LogLevel::Warning, "the coordinator has restarted; carrying on");
        session_.send(message::Submit{request});
      } else if (const auto* progress = std::get_if<message::Progress>(&*received)) {
        // The coordinator's own worker has the settings of whoever started it.
        if (progress->note.empty()) served_at = monotonic_seconds();
        if (local_ != nullptr && monotonic_seconds() - served_at > kWorkerSeconds)
          local_->lend_worker();
        if (observer.on_progress) observer.on_progress(*progress);
      } else if (auto* finished = std::get_if<message::Finished>(&*received)) {
        return std::move(finished->answers);
      }
    }
    // A coordinator that we have just started ends at once only if we say goodbye to it.
    if (!submitted && local_ != nullptr) await<message::Welcome>(kLookAgainSeconds);
    const auto finished = submitted && session_.send(message::Cancel{})
                              ? await<message::Finished>(kCancelSeconds)
                              : std::nullopt;
    if (!finished || finished->answers.empty()) throw Error("interrupted");
    return finished->answers;
  }

 private:
  template <typename Kind>
  std::optional<Kind> await(double seconds) {
    const double deadline = monotonic_seconds() + seconds;
    while (monotonic_seconds() < deadline) {
      const std::optional<Message> received = session_.receive(deadline - monotonic_seconds());
      if (received && std::holds_alternative<Kind>(*received)) return std::get<Kind>(*received);
    }
    return std::nullopt;
  }

  Error unreachable() const {
    const std::string suspicion = session_.suspicion();
    return Error("no coordinator has answered at {} for {}{}{}", address_,
                 format_seconds(session_.silence_seconds()), suspicion.empty() ? "" : ": ",
                 suspicion);
  }

  std::string address_;
  LocalCoordinator* local_ = nullptr;
  Session session_;
};

}  // namespace

std::vector<Answer> run_job(const ClientSettings& settings, const JobRequest& request,
                            const JobObserver& observer) {
  // Bad input is found here, whether or not there is a coordinator to find it too.
  const Analysis analysis = analyse(request.workload);
  input_ranges(analysis.kernel, request.workload);
  check_strategy(request.strategy);
  if (!settings.coordinator.empty()) return Conversation(settings).run(request, observer);
  std::vector<LocalDevice> devices = find_devices(request.device);
  if (auto answers = answer_from_store(settings.cache, request, analysis, devices))
    return std::move(*answers);
  keep_devices_with_compilers(devices);
  LocalCoordinator local(settings.cache, settings.program);
  local.ensure_running();
  JobRequest for_these = request;
  for_these.device.clear();
  for (const Device& device : devices) for_these.device += device.id();
  return Conversation(local).run(for_these, observer);
}

std::vector<Answer> stored_answers(const ClientSettings& settings, const JobRequest& request) {
  if (!settings.coordinator.empty()) return run_job(settings, request);
  const Analysis analysis = analyse(request.workload);
  std::vector<LocalDevice> devices;
  for (const Device& device :
       devices_with_winners(Store::open_for_lookups(settings.cache), analysis, request.timing)) {
    if (!device.matches(request.device)) continue;
    devices.push_back({device});
    try {
      // On a device that is here, a winner is stale if the compiler here is another.
      for (const LocalDevice& here : devices_of(device.hardware.backend)) {
        if (here.hardware == device.hardware) devices.back().compiler = here.compiler;
      }
    } catch (const Error& error) {
      log(LogLevel::Debug, "{}", error.what());
    }
  }
  return answer_from_store(settings.cache, request, analysis, devices)
      .value_or(std::vector<Answer>());
}

void check_coordinator(const ClientSettings& settings) { Conversation(settings).connect(); }

}  // namespace tuneyard
