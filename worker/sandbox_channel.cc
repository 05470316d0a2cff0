#include "worker/sandbox_channel.h"

#include <unistd.h>
#include <worker/sandbox.capnp.h>

#include <cerrno>
#include <cstring>
#include <limits>

#include "protocol/common_fields.h"
#include "protocol/messages.h"
#include "support/descriptor.h"
#include "support/log.h"

namespace tuneyard::wire {

void fields(SideOf<SandboxRequest> auto side, auto& request) {
  WIRE_FIELD(Step, request.step);
  WIRE_FIELD(Workload, request.setup.workload);
  WIRE_FIELD(Seed, request.setup.seed);
  WIRE_FIELD(Backend, request.setup.backend);
  WIRE_FIELD(Ordinal, request.setup.ordinal);
  WIRE_FIELD(Options, request.executable.candidate.options);
  WIRE_FIELD(Plan, request.executable.candidate.plan);
  WIRE_FIELD(Files, request.executable.files);
  WIRE_FIELD(Inputs, request.inputs);
  WIRE_FIELD(Samples, request.plan.count);
  WIRE_FIELD(Seconds, request.plan.seconds);
  WIRE_FIELD(Timing, request.timing);
}

}  // namespace tuneyard::wire

namespace tuneyard {
namespace {

bool send_frame(int fd, const std::string& body) {
  const auto length = static_cast<uint32_t>(body.size());
  return write_all(fd, std::string(reinterpret_cast<const char*>(&length), sizeof length) + body);
}

template <typename Root, typename Value>
std::optional<Value> receive_frame(int fd, double deadline) {
  const auto fill = [&](void* place, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
      if (!wait_readable(fd, deadline)) return false;
      const ssize_t got = read(fd, static_cast<char*>(place) + done, bytes - done);
      if (got == 0 || (got < 0 && errno != EINTR)) return false;
      if (got > 0) done += got;
    }
    return true;
  };
  uint32_t length = 0;
  if (!fill(&length, sizeof length) || length > kMaxMessageBytes) return std::nullopt;
  std::string body(length, '\0');
  if (!fill(body.data(), length)) return std::nullopt;
  try {
    return wire::from_bytes<Root, Value>(body);
  } catch (const Error& error) {
    log(LogLevel::Debug, "cannot read the sandbox's message: {}", error.what());
    return std::nullopt;
  }
}

}  // namespace

bool send_request(int fd, const SandboxRequest& request) {
  return send_frame(fd, wire::to_bytes<wire::SandboxRequest>(request));
}

bool send_reply(int fd, const Measurement& reply) {
  return send_frame(fd, wire::to_bytes<wire::Measurement>(reply));
}

std::optional<SandboxRequest> receive_request(int fd) {
  return receive_frame<wire::SandboxRequest, SandboxRequest>(fd, HUGE_VAL);
}

std::optional<Measurement> receive_reply(int fd, double deadline) {
  return receive_frame<wire::Measurement, Measurement>(fd, deadline);
}

}  // namespace tuneyard
