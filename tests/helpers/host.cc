#include "tests/helpers/host.h"

#include "tests/helpers/world.h"

namespace tuneyard::test {
namespace {

/// Each part is a few changes, each after its length.
class LogSnapshot final : public Snapshot {
 public:
  void add(const std::string& table, const std::vector<std::string>& log) {
    constexpr size_t kChangesEach = 64;
    parts_.emplace_back(table, "");
    for (size_t count = 0; const std::string& change : log) {
      parts_.back().second += std::to_string(change.size()) + ":" + change;
      if (++count % kChangesEach == 0) parts_.emplace_back(table, "");
    }
  }

  uint64_t part_count() const override { return parts_.size(); }
  std::pair<std::string, std::string> part(uint64_t number) const override {
    return parts_[number];
  }

 private:
  std::vector<std::pair<std::string, std::string>> parts_;
};

}  // namespace

PairDependencies Host::pair_dependencies() { return {world_, *this, *this, *this}; }

void Host::lead(const Roster* roster) {
  store_.emplace(open_to_lead());
  if (roster != nullptr) leader_.emplace(pair_dependencies(), *roster, *store_, *this);
  const auto is_replicated = [this](const LogPosition& position) {
    return !leader_ || leader_->is_replicated(position);
  };
  coordinator_.emplace(Dependencies{world_, *store_, *this, is_replicated}, *this,
                       Coordinator::Lifetime::Permanent);
  if (world_.on_leading) world_.on_leading(*this);
}

void Host::stand_by() {
  dials_.emplace(world_.network, this, world_.servers());
  follower_.emplace(pair_dependencies(), *dials_, role_ == Role::Founder);
}

void Host::start() {
  thaws_at_ = 0;
  trials_disk.open();
  winners_disk.open();
  if (role_ == Role::Alone) {
    lead(nullptr);
  } else {
    stand_by();
  }
}

void Host::end_service(bool silently) {
  background_.clear();
  coordinator_.reset();
  leader_.reset();
  follower_.reset();
  if (dials_) dials_->hang_up(silently);
  dials_.reset();
  world_.network.close_all(*this, silently);
}

void Host::stop(bool cuts_power, bool silently) {
  end_service(silently);
  if (!cuts_power) return;
  winners_disk.cut_power(world_.random);
  trials_disk.cut_power(world_.random);
}

void Host::clone_disks_of(const Host& other) {
  trials_disk.restore(other.trials_disk.log());
  winners_disk.restore(other.winners_disk.log());
  membership_ = other.membership_;
}

void Host::freeze(double seconds) { thaws_at_ = world_.now() + seconds; }

bool Host::is_frozen() const { return world_.now() < thaws_at_; }

bool Host::is_serving() const { return coordinator_ && (!leader_ || leader_->may_serve()); }

void Host::unless_disk_fails(const std::function<void()>& work) {
  try {
    work();
  } catch (const WriteError&) {
    stop(world_.random.chance(0.5));
  } catch (const Error& error) {
    if (role_ == Role::Alone) throw;
    refusal = error.what();
    stop();
  }
}

void Host::receive(const PeerId& peer, const Message& message,
                   const std::optional<Principal>& keyholder) {
  unless_disk_fails([&] {
    if (!leader_ || !leader_->receive(peer, message))
      coordinator_->receive(peer, message, keyholder);
  });
}

bool Host::send(const PeerId& peer, const Message& message) {
  const std::string bytes = encode(message);
  if (world_.on_sent) world_.on_sent(decode(bytes));
  return world_.network.reply(peer, bytes);
}

void Host::run(const std::string& /*owner*/, std::function<void()> work, Done done) {
  background_.emplace_back(std::move(work), std::move(done));
}

std::string Host::compare_and_swap(const std::string& expected, const std::string& wanted) {
  const auto travel = [&] {
    if (world_.network.is_cut(this, &world_.lock) || world_.random.chance(world_.faults.lost))
      throw Error("the lock's service does not answer");
  };
  travel();
  if (world_.lock == expected) world_.lock = wanted;
  travel();
  return world_.lock;
}

void Host::save(const Membership& membership) {
  trials_disk.use_operation();
  membership_ = membership;
}

Store Host::open_to_lead() {
  return {winners_disk.open(), trials_disk.open(), [this](Table& /*trials*/, Table& /*winners*/) {
            auto snapshot = std::make_unique<LogSnapshot>();
            snapshot->add("trials", trials_disk.log());
            snapshot->add("winners", winners_disk.log());
            return snapshot;
          }};
}

void Host::append_to_copy(const std::string& file, const std::string& bytes) {
  for (size_t at = 0; at < bytes.size();) {
    const size_t start = bytes.find(':', at) + 1;
    at = start +
         copy_[file].emplace_back(bytes, start, std::stoul(bytes.substr(at, start - at))).size();
  }
}

void Host::install_copy() {
  trials_disk.restore(copy_["trials"]);
  winners_disk.use_operation();
  winners_disk.restore(copy_["winners"]);
  ++copies;
}

// The two halves of a piece of work may be far apart.
void Host::finish_background() {
  for (auto& [work, done] : std::exchange(background_, {})) {
    if (world_.random.chance(world_.faults.slow_background)) {
      run("", std::move(work), std::move(done));
      continue;
    }
    std::exception_ptr error;
    try {
      work();
    } catch (const std::exception&) {
      error = std::current_exception();
    }
    if (world_.random.chance(world_.faults.slow_background / 2)) {
      run("", [] {}, [late = std::move(done), error](const std::exception_ptr&) { late(error); });
    } else {
      done(error);
    }
  }
}

void Host::advance() {
  if (!is_running() || is_frozen()) return;
  unless_disk_fails([&] {
    finish_background();
    if (follower_) {
      for (bool has_more = true; has_more;) {
        const std::optional<Message> received = dials_->receive(0, {});
        has_more = received.has_value();
        follower_->advance(received);
      }
      if (const std::optional<Roster> roster = follower_->elected()) {
        end_service(false);
        lead(&*roster);
      }
      return;
    }
    if (is_serving()) coordinator_->advance();
    if (!leader_) return;
    leader_->advance();
    if (!leader_->is_deposed()) return;
    end_service(false);
    stand_by();
  });
}

}  // namespace tuneyard::test
