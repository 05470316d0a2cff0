// Peers that misuse ZeroMQ itself, on loopback.
#include "protocol/sockets.h"

#include <gmock/gmock.h>
#include <zmq.hpp>

#include "support/clock.h"
#include "tests/helpers/project.h"

namespace tuneyard::test {
namespace {

class Sockets : public testing::Test {
 protected:
  struct Arrival {
    PeerId peer;
    Message message;
  };

  zmq::socket_t dial(const std::string& routing_id = "") {
    zmq::socket_t socket(context, ZMQ_DEALER);
    socket.set(zmq::sockopt::linger, 60'000);
    socket.set(zmq::sockopt::rcvtimeo, 60'000);
    socket.set(zmq::sockopt::reconnect_ivl, -1);
    if (!routing_id.empty()) socket.set(zmq::sockopt::routing_id, routing_id);
    socket.connect(address);
    return socket;
  }

  static void say(zmq::socket_t& socket, const Message& message) {
    const std::string bytes = encode(message);
    socket.send(zmq::buffer(bytes), zmq::send_flags::dontwait);
  }

  void listen(double seconds = 0.01) {
    listener.receive(seconds, {}, [&](const PeerId& peer, const Message& message, const auto&) {
      arrivals.push_back({peer, message});
    });
  }

  /// Empty if it is not heard within `seconds`.
  PeerId greet(zmq::socket_t& socket, double seconds = 60) {
    arrivals.clear();
    say(socket, message::Hello{});
    for (const double end = monotonic_seconds() + seconds; monotonic_seconds() < end;) {
      listen();
      if (!arrivals.empty() && std::holds_alternative<message::Hello>(arrivals.back().message))
        return arrivals.back().peer;
    }
    return "";
  }

  bool is_dropped(const PeerId& peer) {
    return comes_true([&] {
      listen();
      return !listener.send(peer, message::Heartbeat{});
    });
  }

  Listener listener;
  std::string address = listener.bind("tcp://127.0.0.1:*");
  zmq::context_t context;
  std::vector<Arrival> arrivals;
};

TEST_F(Sockets, WhatIsMeantForAPeerNeverReachesOneThatTakesItsRoutingId) {
  zmq::socket_t victim = dial("name");
  const PeerId gone = greet(victim);
  victim.close();
  // ZeroMQ ignores a second claim to the id until it has seen the first peer go.
  zmq::socket_t thief;
  PeerId taken;
  ASSERT_TRUE(comes_true([&] {
    thief = dial("name");
    taken = greet(thief, 0.5);
    if (!taken.empty()) listener.send(gone, message::Page{.next = "for the victim"});
    return !taken.empty() && taken != gone;
  }));
  ASSERT_TRUE(listener.send(taken, message::Page{.next = "for the thief"}));
  for (zmq::message_t frame; thief.recv(frame);) {
    const Message message = decode(frame.to_string_view());
    if (!std::holds_alternative<message::Page>(message)) continue;
    EXPECT_EQ(std::get<message::Page>(message).next, "for the thief");
    return;
  }
  ADD_FAILURE() << "the new peer is not served";
}

TEST_F(Sockets, APeerThatPilesUpFramesIsDroppedBeforeTheirMessageEnds) {
  zmq::socket_t other = dial();
  const PeerId bystander = greet(other);
  zmq::socket_t socket = dial();
  socket.set(zmq::sockopt::linger, 0);
  const PeerId peer = greet(socket);
  std::string frame(size_t{8} << 20, 'x');
  arrivals.clear();
  for (int i = 0; i < 1000; ++i)
    socket.send(zmq::message_t(frame.data(), frame.size(), nullptr), zmq::send_flags::sndmore);
  socket.send(zmq::message_t(), zmq::send_flags::none);
  EXPECT_TRUE(is_dropped(peer));
  EXPECT_THAT(arrivals, testing::IsEmpty());
  EXPECT_TRUE(listener.send(bystander, message::Heartbeat{}));
  socket.close();
  other.close();
  context.close();
}

TEST_F(Sockets, APeerThatDoesNotReadItsRepliesIsDropped) {
  zmq::socket_t socket(context, ZMQ_DEALER);
  socket.set(zmq::sockopt::linger, 0);
  socket.set(zmq::sockopt::rcvhwm, 1);
  socket.connect(address);
  const PeerId peer = greet(socket);
  const message::Page page{.next = std::string(size_t{8} << 20, 'x')};
  for (int i = 0; i < 16; ++i) listener.send(peer, page);
  // Not by a full queue or a missed ping, which take 4,096 messages or 15 s.
  int sends = 0;
  for (; sends < 100 && listener.send(peer, message::Heartbeat{}); ++sends) sleep_seconds(0.1);
  EXPECT_LT(sends, 100);
}

TEST_F(Sockets, APeerThatWaitsForItsRepliesMaySendAnyAmount) {
  zmq::socket_t socket = dial();
  const PeerId peer = greet(socket);
  const std::string text(size_t{15} << 20, 'x');
  for (int i = 0; i < 8; ++i) {
    arrivals.clear();
    say(socket, message::Scan{.prefix = text});
    ASSERT_TRUE(comes_true([&] { return listen(), !arrivals.empty(); }));
    ASSERT_TRUE(listener.send(peer, message::Page{.next = text}));
    zmq::message_t reply;
    ASSERT_TRUE(socket.recv(reply));
  }
}

// With a limit on receiving, libzmq aborted at the first ping after the sender had gone.
TEST_F(Sockets, AllThatAPeerHasSentIsReadLongAfterItHasEnded) {
  zmq::socket_t socket = dial();
  greet(socket);
  for (int i = 0; i < 900; ++i) say(socket, message::Heartbeat{});
  sleep_seconds(0.2);
  listener.send(arrivals.back().peer, message::Heartbeat{});
  socket.close();
  context.close();
  sleep_seconds(4.5);
  arrivals.clear();
  EXPECT_TRUE(comes_true([&] { return listen(), arrivals.size() == 900; })) << arrivals.size();
}

}  // namespace
}  // namespace tuneyard::test
