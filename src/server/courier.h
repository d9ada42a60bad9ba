#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "format/api_jobs.h"
#include "format/api_reach.h"
#include "server/peers.h"

namespace muster::server {

// Gives a job to a peer exactly once. The choice is on record before the job leaves, and the job carries a
// key by which the peer knows a repeat. Once the peer may have it, it goes to no other cluster, and is sent
// again until that peer answers: also after a restart, and whether or not its submitter still waits.
class Courier {
 public:
  // Any error but kUnavailable means that the peer does not have the job, and never will.
  using Done = std::function<void(const Result<api::Job>&)>;

  Courier(net::Loop& loop, Engine& engine, Peers& peers, store::Store& store);

  // Takes up what the store has. Also after the core was rebuilt from that.
  void start_over();

  // It calls back later: when that is settled, or after the first try that leaves it open.
  [[nodiscard]] Result<> send(Dispatch dispatch, Done done);
  // Likewise for a repeat of a submission, if that key has been used. Returns whether it has.
  [[nodiscard]] Result<bool> repeat(const User& owner, const std::string& key, Done done);
  // Of one user, or of all. With them are the last that were refused after their submitters had left.
  [[nodiscard]] std::vector<api::UndeliveredJob> undelivered(const std::string& peer,
                                                             std::optional<Uid> owner) const;
  // Sends those no more, whether or not the peer has them, and returns them.
  std::vector<api::UndeliveredJob> withdraw(const std::string& peer, Uid owner);

 private:
  using Key = std::pair<Uid, std::string>;
  struct Errand {
    explicit Errand(net::Loop& loop) : retry(loop) {}

    Dispatch dispatch;
    bool may_have_arrived = false;
    bool is_under_way = true;
    bool is_withdrawn = false;
    std::string trouble = "it is being sent";
    Duration pause = 1s;
    Done submitter;
    std::vector<Done> repeaters;
    net::Timer retry;
  };

  void try_now(const Key& key);
  void send_job(const Key& key);
  void take(const Key& key, const Result<api::Job>& job, bool may_have_acted);
  void settle(const Key& key, const Result<api::Job>& job);
  void note_late_refusal(Dispatch dispatch, const Error& why);
  void try_later(const Key& key, const Error& why);

  net::Loop& loop_;
  Engine& engine_;
  Peers& peers_;
  store::Store& store_;
  std::map<Key, Errand> errands_;
  std::deque<Dispatch> refused_late_;
};

}  // namespace muster::server
