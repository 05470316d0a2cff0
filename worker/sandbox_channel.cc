#include "worker/sandbox_channel.h"

#include <unistd.h>
#include <worker/sandbox.capnp.h>

#include <cerrno>
#include <cstring>
#include <limits>

#include "protocol/messages.h"
#include "protocol/wire.h"
#include "support/descriptor.h"
#include "support/log.h"

namespace tuneyard {
namespace {

bool send_frame(int fd, capnp::MessageBuilder& message) {
  const std::string body = wire::to_bytes(message);
  const auto length = static_cast<uint32_t>(body.size());
  return write_all(fd, std::string(reinterpret_cast<const char*>(&length), sizeof length) + body);
}

/// Calls `read_message` if a whole message arrives.
void receive_frame(int fd, double deadline,
                   const std::function<void(capnp::MessageReader&)>& read_message) {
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
  if (!fill(&length, sizeof length) || length > kMaxMessageBytes) return;
  std::string body(length, '\0');
  if (!fill(body.data(), length)) return;
  try {
    wire::from_bytes(body, read_message);
  } catch (const Error& error) {
    log(LogLevel::Debug, "cannot read the sandbox's message: {}", error.what());
  }
}

}  // namespace

gpu::Gpu leased_gpu(const SandboxRequest& request) {
  try {
    return gpu::vendor_of(request.backend).devices().at(request.ordinal);
  } catch (const Error& error) {
    throw gpu::DriverError("{}", error.what());
  }
}

Measurement failure_of(const gpu::DriverError& error) {
  const bool is_taken = dynamic_cast<const gpu::DeviceTaken*>(&error) != nullptr;
  return {is_taken ? Failure::Disturbed : Failure::DeviceError, error.what()};
}

bool send_request(int fd, const SandboxRequest& request) {
  capnp::MallocMessageBuilder builder;
  auto to = builder.initRoot<wire::SandboxRequest>();
  to.setStep(static_cast<uint8_t>(request.step));
  wire::write(to.initWorkload(), request.workload);
  to.setTiming(wire::write(request.timing));
  to.setSeed(request.seed);
  to.setLibrary(request.library);
  to.setInputs(static_cast<uint8_t>(request.inputs));
  to.setSamples(request.plan.count);
  to.setSeconds(request.plan.seconds);
  to.setBackend(request.backend);
  to.setOrdinal(request.ordinal);
  return send_frame(fd, builder);
}

std::optional<SandboxRequest> receive_request(int fd) {
  std::optional<SandboxRequest> request;
  receive_frame(fd, std::numeric_limits<double>::infinity(), [&](capnp::MessageReader& reader) {
    const auto from = reader.getRoot<wire::SandboxRequest>();
    request = {static_cast<SandboxRequest::Step>(from.getStep()),
               wire::read(from.getWorkload()),
               wire::read(from.getTiming()),
               from.getSeed(),
               wire::read(from.getLibrary()),
               static_cast<InputKind>(from.getInputs()),
               {from.getSamples(), from.getSeconds()},
               wire::read(from.getBackend()),
               from.getOrdinal()};
  });
  return request;
}

bool send_reply(int fd, const Measurement& reply) {
  capnp::MallocMessageBuilder builder;
  wire::write(builder.initRoot<wire::Measurement>(), reply);
  return send_frame(fd, builder);
}

std::optional<Measurement> receive_reply(int fd, double deadline) {
  std::optional<Measurement> reply;
  receive_frame(fd, deadline, [&](capnp::MessageReader& reader) {
    reply = wire::read(reader.getRoot<wire::Measurement>());
  });
  return reply;
}

}  // namespace tuneyard
