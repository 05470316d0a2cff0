// The search for a graph's plan. It measures nothing itself, but has other tasks race the variants
// of each distinct region, tune the kernels in which the time goes, race those again, and at last
// race the plans that simulate best. All that they find is stored, so after a restart it starts
// over and finds it there.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "coordinator/errands.h"
#include "tuner/plan/planner.h"

namespace tuneyard {

class Planning final : public Task {
 public:
  /// `device` is that of the key. The fleet must outlive it.
  Planning(Context& context, Brief given, Fleet& fleet, Device device);

  void stop(const std::string& reason) override;
  Standing standing() const override;
  std::string note() const override;

 private:
  enum class Stage : uint8_t { New, Composed, Surveyed, Tuned, Resurveyed, Ranked, Raced };

  /// What background threads work on.
  struct Desk {
    std::optional<plan::Menu> menu;
    std::vector<Analysis> regions;                       // By contest.
    std::vector<std::shared_ptr<const Mapper>> mappers;  // By kernel.
    std::vector<plan::Candidate> ranked;
    std::vector<int> finalists;  // Positions in that.
  };

  void proceed(const Capacity& capacity) override;
  void prepare(Assignment& /*assignment*/, Trial& /*trial*/) const override {}
  void conclude(const Assignment& /*assignment*/, const std::vector<Measurement>& /*results*/,
                double /*yardstick_seconds*/) override {}
  Answer answer_so_far() const override;

  void think(std::function<void(Desk&)> work);
  void move_on();
  void compose();
  void survey();
  void measure_links();
  void tune();
  void tune(int kernel, const Budget& budget);
  void race_finalists();
  void store_winner();

  /// Nothing if no worker offers its class.
  std::optional<Device> device_for(int place) const;
  Lookup look_up_kernel(int kernel, const Device& device) const;
  Brief brief_for(Key key, Workload workload, std::shared_ptr<const Mapper> mapper) const;
  void race(const Device& device, const Key& key, const Workload& workload,
            const std::vector<plan::Plan>& plans, double seconds,
            std::function<void(const std::vector<Measurement>&)> on_results);

  Fleet& fleet_;
  Device device_;
  Errands errands_;
  std::shared_ptr<Desk> desk_ = std::make_shared<Desk>();
  Stage stage_ = Stage::New;
  bool is_thinking_ = false;
  double started_at_;
  double equipped_at_;  // When a worker with LibTorch was last seen.
  bool is_equipped_ = true;
  double final_spread_ = 0;
  bool is_final_rough_ = false;
  std::vector<std::vector<Options>> raced_;  // By contest, the plans as they last were.
};

}  // namespace tuneyard
