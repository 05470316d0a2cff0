// The messages between a coordinator and its peers. docs/architecture.md shows them in order.
#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "protocol/job.h"

namespace tuneyard {

inline constexpr uint16_t kProtocolVersion = 1;
inline constexpr int64_t kMaxMessageBytes = int64_t{16} << 20;
/// Each side sends something at least this often.
inline constexpr double kHeartbeatSeconds = 1;

namespace message {

/// The last message could not be served.
struct Refusal {
  std::string reason;
  bool bad_input = false;
};

/// A peer's first message. One that offers devices is a worker.
struct Hello {
  std::string name;
  std::vector<Device> devices;
  int generator = 0;  ///< Its kGeneratorVersion.
};
struct Welcome {};
struct Heartbeat {};
/// The coordinator does not know the sender, probably having restarted. It should say hello again.
struct Rejoin {};
struct Goodbye {};
struct Farewell {
  bool closing = false;  ///< The coordinator has no one left to serve, and is about to end.
};

/// A worker is willing to hold this many leases for one of its devices.
struct Pull {
  uint32_t device = 0;
  uint32_t slots = 0;
};
struct Lease {
  uint64_t id = 0;
  uint32_t device = 0;
  Trial trial;
};
/// The lease is no longer wanted.
struct Withdraw {
  uint64_t lease = 0;
};
/// Ends a lease, with a measurement for each candidate. A repeat is ignored.
struct Report {
  uint64_t lease = 0;
  std::vector<Measurement> measurements;
};

/// A client has one job at a time.
struct Submit {
  JobRequest request;
};
/// Asks for `Finished` now, with the best so far.
struct Cancel {};
struct Progress {
  std::vector<Standing> standings;
  std::string note;  ///< What the job is waiting for, if anything.
};
struct Finished {
  std::vector<Answer> answers;
};

}  // namespace message

using Message = std::variant<message::Refusal, message::Hello, message::Welcome, message::Heartbeat,
                             message::Rejoin, message::Goodbye, message::Farewell, message::Pull,
                             message::Lease, message::Withdraw, message::Report, message::Submit,
                             message::Cancel, message::Progress, message::Finished>;

std::string encode(const Message& message, uint16_t version = kProtocolVersion);

/// Throws Error for anything but a message of this version, or a refusal of any.
Message decode(std::string_view bytes);

}  // namespace tuneyard
