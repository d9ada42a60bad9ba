#pragma once

#include <string>
#include <string_view>

#include "format/api_cluster.h"
#include "format/api_jobs.h"
#include "net/http_client.h"

namespace muster::client {

// Where a server (`role` is "muster") or an agent ("muster-agent") keeps its state unless it is told.
[[nodiscard]] std::string default_state(std::string_view role);

// The REST API. A call runs the loop until its answer is there, so make none from a callback.
class Client {
 public:
  // By `address`, else MUSTER_SERVER, else the last login, else a socket in one of the default state folders.
  [[nodiscard]] static Result<Client> find(net::Loop& loop, const std::string& address);
  // For a token that is not muster's, and so pins nothing.
  [[nodiscard]] static Result<Client> pinning(net::Loop& loop, const std::string& address,
                                              const std::string& pin, std::string token);

  // The same, for that peer of the server's or for `auto`. No name is the server's own cluster.
  [[nodiscard]] Client turned_to(std::string cluster) const;
  [[nodiscard]] const std::string& cluster() const { return cluster_; }

  template <class Answer>
  [[nodiscard]] Result<Answer> call(std::string_view method, std::string target, std::string body = {},
                                    net::Headers headers = {}) {
    const Result<std::string> json =
        exchange(request(method, std::move(target), std::move(body), std::move(headers)));
    MUSTER_TRY(json);
    Result<Answer> answer = format::from_json<Answer>(*json);
    if constexpr (std::is_same_v<Answer, api::Job>) {
      if (answer && method != "POST") answer->cluster = cluster_;
    }
    return answer;
  }

  // The body of a GET, whatever its form.
  [[nodiscard]] Result<std::string> fetch(std::string target) {
    return exchange(request("GET", std::move(target)));
  }

  // Safe to repeat, and repeated if the connection is lost, since it carries a key.
  [[nodiscard]] Result<api::Job> submit(const JobSpec& spec);
  [[nodiscard]] Result<api::Job> job(const JobRef& ref) { return call<api::Job>("GET", job_path(ref)); }
  // Both fetch every page.
  [[nodiscard]] Result<std::vector<api::Job>> jobs(api::JobQuery query);
  [[nodiscard]] Result<std::vector<api::Node>> nodes();

  [[nodiscard]] static std::string job_path(const JobRef& ref) { return "/v1/jobs/" + to_text(ref); }
  [[nodiscard]] static std::string node_path(const std::string& name) {
    return "/v1/nodes/" + net::url_encode(name);
  }

  // For calls that are driven by callbacks.
  [[nodiscard]] const std::string& address() const { return address_; }
  [[nodiscard]] net::Loop& loop() const { return *loop_; }
  [[nodiscard]] const net::Endpoint& endpoint() const { return endpoint_; }
  [[nodiscard]] net::HttpMessage request(std::string_view method, std::string target, std::string body = {},
                                         net::Headers headers = {}) const;
  // The body of a success, or the refusal, or what went wrong on the way.
  [[nodiscard]] Result<std::string> interpret(Result<net::HttpMessage> answer);
  // A server that has answered before is probably restarting, and of several, one is about to take the lead.
  [[nodiscard]] bool worth_retrying(const Error& error) const {
    return (reached_ || !endpoint_.others.empty()) && error.code == ErrorCode::kUnavailable;
  }
  void note_reached() { reached_ = true; }

 private:
  Client(net::Loop& loop, std::string address, net::Endpoint endpoint, std::string token)
      : loop_(&loop),
        address_(std::move(address)),
        endpoint_(std::move(endpoint)),
        token_(std::move(token)) {}

  [[nodiscard]] Result<std::string> exchange(const net::HttpMessage& request);

  net::Loop* loop_;
  std::string address_;
  net::Endpoint endpoint_;
  std::string token_;
  std::string cluster_;
  bool reached_ = false;
};

// "?a=1&b=2", from a record that has been written as JSON.
[[nodiscard]] std::string query_string(std::string_view json);

template <class T>
[[nodiscard]] std::string body_of(const T& value) {
  return format::to_json(value, format::JsonWriter::Style::kExact);
}

template <class T>
[[nodiscard]] std::string query_of(const T& value) {
  return query_string(body_of(value));
}

}  // namespace muster::client
