#pragma once

#include <string>

#include "format/codec.h"
#include "net/http_server.h"
#include "server/auditor.h"
#include "server/identity.h"

namespace muster::server {

inline constexpr int kTooManyRequests = 429;

// A request, and what is known of it so far. It may be copied into a callback and answered from there.
struct Call {
  net::ExchangePtr exchange;
  Origin origin;
  Caller caller;
  Auditor* auditor = nullptr;
  std::string_view action;  // Its route's name.
  bool has_private_input = false;
  std::string subject;  // What stood for the route's {placeholder}.
  int status = 200;     // Of success.

  // From the query string of a GET, else from the body. An unknown key is refused.
  template <class T>
  [[nodiscard]] Result<T> input() const {
    const Result<format::Value> given = raw_input();
    MUSTER_TRY(given);
    T decoded{};
    MUSTER_TRY(format::decode(format::Reader(format::Reader::From::kPerson), *given, decoded));
    return decoded;
  }

  template <class T>
  void reply(const T& value) const {
    reply_json(format::to_json(value, format::JsonWriter::Style::kPublic));
  }

  template <class T>
  void reply(const Result<T>& result) const {
    result ? reply(*result) : refuse(result.error());
  }

  void reply_json(const std::string& json) const;
  // To a probe.
  void reply_ok() const;
  // It is audited, unless it only asked for something that is not there or for what can't be.
  void refuse(const Error& error, std::optional<int> with_status = std::nullopt) const;
  // With its subject, and with its body unless that is private.
  [[nodiscard]] AuditRecord audit_record() const;
  void audit_refusal(const Error& error) const;

  [[nodiscard]] Result<format::Value> raw_input() const;
};

[[nodiscard]] Result<> check_page_size(int limit);

}  // namespace muster::server
