#pragma once

#include <deque>
#include <functional>
#include <list>
#include <optional>
#include <string>

#include "kube/credentials.h"
#include "net/http_client.h"

namespace muster::kube {

struct Request {
  std::string method = "GET";
  std::string path;
  std::string body;
  std::string content_type = "application/json";
};

inline constexpr const char* kMergePatch = "application/merge-patch+json";
inline constexpr const char* kStrategicPatch = "application/strategic-merge-patch+json";

// "/api/v1/namespaces/SPACE/pods/NAME".
[[nodiscard]] std::string path_of(std::string_view space, std::string_view kind, std::string_view name = {},
                                  std::string_view group = "/api/v1");

struct Answer {
  int status = 0;    // 0 if none came, and the request may or may not have been carried out.
  std::string body;  // Or why none came.
  bool may_have_arrived = true;

  [[nodiscard]] bool is_ok() const { return status >= 200 && status < 300; }
  // Nothing is wrong with the request itself.
  [[nodiscard]] bool is_passing() const {
    return status == 0 || status == 401 || status == 429 || status >= 500;
  }
  // It may have been carried out all the same.
  [[nodiscard]] bool is_in_doubt() const { return status == 0 ? may_have_arrived : status >= 500; }
  // An eviction is refused by a disruption budget, or because several cover its pod.
  [[nodiscard]] bool is_from_a_budget() const;
  [[nodiscard]] std::string why() const;
};

// Speaks to the API server, over a few connections that it keeps open. Requests leave in order. When the
// server says that it has too many, all wait for as long as it asks. No callback runs once it is destroyed,
// and none before `send` has returned.
class Api {
 public:
  using Done = std::move_only_function<void(const Answer&)>;
  // Gets the bytes of a 200 as they come, first none. Returns whether to go on.
  using OnBytes = std::function<bool(std::string_view)>;

  Api(net::Loop& loop, Access access);
  Api(const Api&) = delete;
  Api& operator=(const Api&) = delete;
  ~Api();

  void send(Request request, Done done);
  // On a connection of its own, which is given up after `patience` without a byte.
  void stream(std::string path, Duration patience, OnBytes on_bytes, Done done);

  void set_connections(int most) { most_connections_ = most; }
  // Whether a request would have to wait for a connection.
  [[nodiscard]] bool is_busy() const {
    return !queue_.empty() && in_flight_ + std::ssize(queue_) > most_connections_;
  }
  [[nodiscard]] const Access& access() const { return access_; }

 private:
  struct Errand {
    Request request;
    Duration patience{};
    OnBytes on_bytes;
    Done done;
    bool was_refused = false;
    std::optional<net::HttpCall> call;
  };
  using Errands = std::list<Errand>;

  void wake(Duration after = 0s);
  void pump();
  void renew_credentials();
  void begin(Errands::iterator errand);
  [[nodiscard]] net::StreamPtr take_idle();
  void conclude(Errands::iterator errand, Result<net::HttpMessage> response);
  [[nodiscard]] bool tries_again(Errand& errand, const Answer& answer, std::string_view retry_after);
  void close_idle();

  net::Loop& loop_;
  Access access_;
  Credentials credentials_;
  Errands queue_;  // Streams first.
  Errands under_way_;
  std::deque<std::pair<Instant, net::StreamPtr>> idle_;
  net::Timer alarm_;
  Instant paused_until_;
  int most_connections_ = 1;
  int in_flight_ = 0;
  bool is_woken_ = false;
  bool is_renewing_ = false;
};

// Doubles from a quarter of a second, up to `most`.
[[nodiscard]] Duration pause_after(int failures, Duration most);

}  // namespace muster::kube
