#include "protocol/job_tracker.h"

#include <sodium.h>

#include "support/hash.h"

namespace tuneyard {
namespace {

constexpr double kResubmitSeconds = 3;

}  // namespace

std::string make_token() {
  std::string bytes(kDigestLength, '\0');
  randombytes_buf(bytes.data(), bytes.size());
  return digest(bytes);
}

void JobTracker::demand(const std::string& token, Message message) {
  const int64_t bytes = std::ssize(encode(message));
  open_[token] = {std::move(message), bytes};
  send_due();
}

// A coordinator drops a peer that gets too far ahead of it.
void JobTracker::send_due() {
  const double now = session_.now();
  int64_t under_way = 0;
  for (auto& [token, open] : open_) {
    if (!session_.is_welcome()) open.repeat_at = 0;
    if (open.is_unanswered && now < open.repeat_at) under_way += open.bytes;
  }
  for (auto& [token, open] : open_) {
    const bool has_room = under_way == 0 || under_way + open.bytes <= kMaxMessageBytes;
    if (now < open.repeat_at || !has_room || !session_.send(open.demand)) continue;
    open.repeat_at = now + kResubmitSeconds;
    open.is_unanswered = true;
    under_way += open.bytes;
  }
}

void JobTracker::add(message::Submit submit) {
  const std::string token = submit.token;
  demand(token, std::move(submit));
}

void JobTracker::cancel(const std::string& token) { demand(token, message::Cancel{token}); }

std::optional<Message> JobTracker::update(std::optional<Message> received) {
  const double now = session_.now();
  const Message* message = received ? &*received : nullptr;
  bool is_ours = false;
  if (const auto* progress = std::get_if<message::Progress>(message)) {
    const auto open = open_.find(progress->token);
    is_ours = open != open_.end();
    if (is_ours && std::holds_alternative<message::Submit>(open->second.demand)) {
      open->second.repeat_at = now + kResubmitSeconds;
      open->second.is_unanswered = false;
    }
  } else if (const auto* finished = std::get_if<message::Finished>(message)) {
    is_ours = open_.erase(finished->token) > 0;
  }
  send_due();
  return is_ours ? std::move(received) : std::nullopt;
}

}  // namespace tuneyard
