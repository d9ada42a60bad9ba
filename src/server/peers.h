#pragma once

#include <functional>
#include <list>
#include <map>
#include <optional>
#include <string>

#include "net/http_client.h"
#include "net/http_server.h"
#include "server/engine.h"

namespace muster::server {

// Calls to other clusters, each in the name of one of our users. A peer that has not answered is not waited
// for again until a probe finds it back, so it delays nothing else.
class Peers {
 public:
  struct Answer {
    Result<std::string> body;     // Or the refusal, or what went wrong on the way.
    bool may_have_acted = false;  // It may have got the request, and has not said what became of it.
  };
  using Done = std::move_only_function<void(Answer)>;
  enum class IfAway : std::uint8_t { kGiveUp, kTry };

  Peers(net::Loop& loop, const Engine& engine) : loop_(loop), engine_(engine) {}

  [[nodiscard]] const Federation& federation() const { return engine_.cluster().config().federation; }
  [[nodiscard]] Result<> check_known(const std::string& peer) const;

  // It calls back later, within the federation's timeout.
  void ask(const std::string& peer, const std::string& user, net::HttpMessage request, IfAway if_away,
           Done done);
  // Passes a request on, and its answer back as that comes, for as long as it `may_go_on`.
  [[nodiscard]] Result<> relay(const std::string& peer, const std::string& user,
                               const net::ExchangePtr& exchange, std::function<void(const Error&)> refuse,
                               std::function<bool()> may_go_on);

 private:
  struct Flight {
    explicit Flight(net::Loop& loop) : deadline(loop) {}

    std::optional<net::HttpCall> call;
    net::Timer deadline;
    Done done;
    bool is_streaming = false;
  };
  using Flights = std::list<Flight>;
  struct Outage {
    explicit Outage(net::Loop& loop) : probe(loop) {}

    Error why;
    net::Timer probe;
  };

  void launch(Flights::iterator flight, const std::string& peer, const std::string& user,
              net::HttpMessage request, std::function<void(const net::HttpMessage&)> on_piece);
  void land(Flights::iterator flight, const std::string& peer, Result<net::HttpMessage> answer);
  void note_outage(const std::string& peer, const Error& why);

  net::Loop& loop_;
  const Engine& engine_;
  Flights flights_;
  std::map<std::string, Outage> outages_;
};

}  // namespace muster::server
