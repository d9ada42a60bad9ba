#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "net/stream.h"
#include "protocol/messages.h"
#include "server/auditor.h"
#include "server/engine.h"
#include "server/entry.h"
#include "server/identity.h"
#include "server/secrets.h"
#include "server/stalls.h"

namespace muster::server {

class Meter;
struct LaunchSite;

// The connected agents. Their news become commands for the cluster, and its effects become their orders.
// Heartbeats end here.
class Agents {
 public:
  // Serves the API on a local user's connection that an agent has carried here.
  using ServeTunnel = std::function<void(net::StreamPtr, Origin)>;
  // Is given nothing if the agent goes away first.
  using OnChunk = std::move_only_function<void(std::optional<protocol::OutputChunk>)>;

  // If the port is open, it returns the stream that is to be joined to it, or null if it has lost interest.
  using OnPort = std::move_only_function<net::StreamPtr(const Result<>&)>;

  struct Neighbours {
    Engine& engine;
    const Identity& identity;
    const Keys& keys;
    Auditor& auditor;
    Secrets& secrets;
    Meter& meter;
  };

  Agents(net::Loop& loop, const Neighbours& with, ServeTunnel serve);
  ~Agents();

  void accept(net::StreamPtr stream, Pass pass);
  // Before the effects of those changes.
  void follow(const Changes& changes);
  // An order for an agent that is away is dropped. The cluster repeats it when the agent returns.
  void carry_out(std::span<const control::Effect> effects);
  // After the configuration has changed.
  void welcome_again();
  // They dial again and tell all that they know.
  void hang_up_on_all();
  void hang_up_on(const std::string& node);

  [[nodiscard]] bool connected(const std::string& node) const { return by_node_.contains(node); }
  [[nodiscard]] std::span<const GpuReading> readings(const std::string& node) const;

  // The sum of all utilizations, in GPUs. Nothing if none is known. O(GPUs).
  [[nodiscard]] std::optional<double> busy_gpus() const;

  // Returns a number for cancel_read. Requires: the node is connected.
  std::int64_t read_output(const std::string& node, protocol::ReadOutput request, OnChunk on_chunk);
  // Joins the stream to that step's runner. Requires: the node is connected.
  void open_step(const std::string& node, const TaskId& task, int step, net::StreamPtr stream);
  void cancel_read(const std::string& node, std::int64_t request);
  // One of the node's loopback. It may call back at once.
  void open_port(const std::string& node, int port, OnPort on_port);

 private:
  struct Session;

  void receive(Session& session, protocol::Message message);
  void greet(Session& session, protocol::Hello hello);
  void confirm_enrolment(const Session& session);
  [[nodiscard]] TaskEnd take_end(const Session& session, protocol::Ended ended);
  void take_readings(Session& session, std::vector<GpuReading> readings);
  void take_activity(const Session& session, const protocol::Activity& activity);
  static void send_care(Session& session, const protocol::Care& care);
  void open_tunnel(Session& session, const protocol::TunnelOpen& open);
  static void take_port(Session& session, const protocol::PortOpened& opened);
  void carry_out(const control::Effect& effect, bool is_in_a_rush);
  [[nodiscard]] LaunchSite site_for(const Job& job) const;
  void launch(Session& session, const TaskId& task);
  void launch_with(Session& session, const TaskId& task, const Result<Secrets::Values>& secrets);
  void halt(Session& session, const TaskId& task, const control::StopTask& stop);
  void retime(Session& session, const TaskId& task);
  [[nodiscard]] std::string reachable(const std::string& address, const Attempt& attempt) const;
  [[nodiscard]] protocol::Welcome welcome() const;
  void close(Session& session);

  net::Loop& loop_;
  Engine& engine_;
  const Identity& identity_;
  const Keys& keys_;
  Auditor& auditor_;
  Secrets& secrets_;
  Meter& meter_;
  ServeTunnel serve_tunnel_;
  std::map<std::int64_t, std::unique_ptr<Session>> sessions_;
  boost::unordered_flat_map<std::string, Session*> by_node_;  // Those that have said hello.
  Stalls stalls_;
  std::int64_t last_session_ = 0;
  std::int64_t last_read_ = 0;
  std::int64_t last_tunnel_ = 0;
};

}  // namespace muster::server
