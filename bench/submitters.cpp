#include "submitters.h"

#include <fmt/core.h>

#include "format/units.h"
#include "protocol/refusal.h"
#include "protocol/retry_key.h"

namespace muster {

Submitters::Submitters(net::Loop& loop, const net::Endpoint& server, std::string token, Mix& mix, Plan plan)
    : token_(std::move(token)), mix_(mix), plan_(std::move(plan)) {
  for (int number = 0; number < plan_.connections; ++number) {
    net::connect(loop, server,
                 [this, &connection = connections_.emplace_back(loop)](Result<net::StreamPtr> stream) {
                   if (!stream) {
                     failure_ = stream.error();
                     return;
                   }
                   connection.stream = std::move(*stream);
                   send(connection);
                 });
  }
}

Submitters::~Submitters() {
  for (const Connection& connection : connections_) {
    if (connection.stream) connection.stream->close();
  }
}

void Submitters::send(Connection& connection) {
  if (!plan_.wants_more(sent_)) {
    connection.pause.after(5ms, [this, &connection] { send(connection); });
    return;
  }
  const Duration length = (plan_.mean_length / 2) + Duration(mix_.below(plan_.mean_length.count()));
  const std::string body = mix_.next_as_json(length);
  connection.stream->write(fmt::format(
      "POST /v1/jobs HTTP/1.1\r\nHost: muster\r\nAuthorization: Bearer {}\r\nIdempotency-Key: {}\r\n"
      "Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{}",
      token_, protocol::new_retry_key(), body.size(), body));
  ++sent_;
  connection.answer.emplace(net::HttpParser::Kind::kResponse);
  read(connection);
}

void Submitters::read(Connection& connection) {
  connection.stream->read([this, &connection](std::string_view bytes) {
    connection.input += bytes;
    if (bytes.empty() || !connection.answer->feed(connection.input)) {
      failure_ = Error{.message = "the server broke off a submission"};
    } else if (connection.answer->done()) {
      take(connection, connection.answer->message());
    } else {
      read(connection);
    }
  });
}

void Submitters::take(Connection& connection, const net::HttpMessage& answer) {
  if (answer.status == 201) {
    ++acknowledged_;
    send(connection);
  } else if (const auto seconds = format::parse_integer(answer.header("Retry-After"), 0, 3600)) {
    --sent_;
    ++put_off_;
    connection.pause.after(1s * *seconds, [this, &connection] { send(connection); });
  } else {
    failure_ = protocol::refusal_in(answer);
  }
}

}  // namespace muster
