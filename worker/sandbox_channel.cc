#include "worker/sandbox_channel.h"

#include <nlohmann/json.hpp>
#include <worker/sandbox.capnp.h>

#include <array>

#include "protocol/common_fields.h"
#include "protocol/messages.h"
#include "support/descriptor.h"
#include "support/log.h"
#include "support/text.h"
#include "tunable/options_json.h"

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
  WIRE_FIELD(RotatesOutputs, request.plan.rotates_outputs);
  WIRE_FIELD(Timing, request.timing);
}

}  // namespace tuneyard::wire

namespace tuneyard {
namespace {

std::string as_json(const SandboxRequest& request) {
  constexpr std::array kSteps{"prepare", "load",  "poison", "run",
                              "verify",  "trust", "sample", "release"};
  return to_text({{"step", kSteps.at(static_cast<size_t>(request.step))},
                  {"seed", request.setup.seed},
                  {"backend", request.setup.backend},
                  {"ordinal", request.setup.ordinal},
                  {"options", to_json(request.executable.candidate.options)},
                  {"files", request.executable.files},
                  {"inputs", request.inputs == InputKind::Real ? "real" : "whole"},
                  {"count", request.plan.count},
                  {"seconds", request.plan.seconds},
                  {"timing", name_of(request.timing)}});
}

Measurement from_json(const std::string& text) {
  const Json reply = parse_json(text, "the reply");
  const std::string detail = reply.value("detail", "");
  return {failure_named(reply.value("failure", "none")).value_or(Failure::Other), printable(detail),
          reply.value("samples", std::vector<double>()), reply.value("rough", false)};
}

template <typename Value>
std::optional<Value> receive(int fd, double deadline, const auto& decode_body) {
  const std::optional<std::string> body = receive_frame(fd, kMaxMessageBytes, deadline);
  try {
    if (body) return decode_body(*body);
  } catch (const std::exception& error) {
    log(LogLevel::Debug, "cannot read the sandbox's message: {}", error.what());
  }
  return std::nullopt;
}

}  // namespace

bool send_request(int fd, const SandboxRequest& request, Encoding encoding) {
  return send_frame(fd, encoding == Encoding::Text ? as_json(request)
                                                   : wire::to_bytes<wire::SandboxRequest>(request));
}

bool send_reply(int fd, const Measurement& reply) {
  return send_frame(fd, wire::to_bytes<wire::Measurement>(reply));
}

std::optional<SandboxRequest> receive_request(int fd) {
  return receive<SandboxRequest>(fd, HUGE_VAL,
                                 wire::from_bytes<wire::SandboxRequest, SandboxRequest>);
}

std::optional<Measurement> receive_reply(int fd, double deadline, Encoding encoding) {
  if (encoding == Encoding::Text) return receive<Measurement>(fd, deadline, from_json);
  return receive<Measurement>(fd, deadline, wire::from_bytes<wire::Measurement, Measurement>);
}

}  // namespace tuneyard
