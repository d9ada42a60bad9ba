#pragma once

#include <set>
#include <string>
#include <vector>

#include "agent/membership.h"
#include "agent/uplink.h"

namespace muster::agent {

// The machine, as far as the protocol is concerned.
class Workplace {
 public:
  virtual ~Workplace() = default;

  [[nodiscard]] virtual NodeReport report() const = 0;
  [[nodiscard]] virtual std::vector<GpuReading> readings() const = 0;
  // A task is known from its launch until it is to be forgotten, and is then either of these.
  [[nodiscard]] virtual bool knows(const TaskId& task) const = 0;
  [[nodiscard]] virtual std::vector<TaskId> running() const = 0;
  [[nodiscard]] virtual std::vector<protocol::Ended> ended() const = 0;

  // Each order of the rightful leader. No task that is known is launched again.
  virtual void obey(protocol::Message& order) = 0;
  virtual void joined(const Membership& membership, const protocol::Welcome& welcome,
                      bool is_new_cluster) = 0;
  virtual void disconnected() = 0;
  // Before it had ever joined, and trying again won't help.
  virtual void refused(const Error& why) = 0;
};

// The agent's side of the protocol: what it says on each connection, and whom it obeys.
class Liaison {
 public:
  Liaison(net::Loop& loop, Workplace& workplace, Membership membership, const net::Endpoint& servers);

  // Once the workplace knows of all its tasks.
  void start();
  // Neither is lost while the server is away, since the next hello asks the workplace.
  void tell_of_end(protocol::Ended ended);
  void tell_of_health(const NodeHealth& health);

  [[nodiscard]] Uplink& uplink() { return uplink_; }

 private:
  void say_hello(const net::Peer& server);
  void receive(protocol::Message message);
  void accept(const protocol::Welcome& welcome);
  void learn_of_servers();
  void on_down(const Error& why);
  void beat();

  Workplace& workplace_;
  Membership membership_;
  bool is_local_;  // It dials a socket.
  Uplink uplink_;
  NodeHealth told_;
  bool joined_ = false;
  std::set<std::string> troubles_;  // That have been logged since.
  net::Timer heartbeat_;
};

}  // namespace muster::agent
