#include "server/call.h"

#include <fmt/core.h>

#include "format/api_cluster.h"
#include "format/units.h"
#include "model/limits.h"
#include "os/clock.h"
#include "protocol/endpoint.h"

namespace muster::server {
namespace {

int status_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::kInvalid: return 400;
    case ErrorCode::kUnauthenticated: return 401;
    case ErrorCode::kForbidden: return 403;
    case ErrorCode::kNotFound: return 404;
    case ErrorCode::kConflict: return 409;
    case ErrorCode::kTooLarge: return 413;
    case ErrorCode::kNeverFits: return 422;
    case ErrorCode::kUnavailable: return 503;
    case ErrorCode::kStorage: return 507;
    case ErrorCode::kSystem: break;
  }
  return 500;
}

format::Value parse_query(std::string_view target) {
  using Kind = format::Value::Kind;
  format::Value query{.kind = Kind::kMap};
  if (!target.contains('?')) return query;
  for (const std::string_view pair : format::split(target.substr(target.find('?') + 1), '&')) {
    if (pair.empty()) continue;
    const std::size_t equals = pair.find('=');
    query.items.push_back(
        {.kind = Kind::kScalar,
         .key = net::url_decode(pair.substr(0, equals)),
         .text = equals == std::string_view::npos ? "true" : net::url_decode(pair.substr(equals + 1))});
  }
  return query;
}

net::Headers json_headers() {
  return {{"Content-Type", "application/json"}, {"X-Content-Type-Options", "nosniff"}};
}

}  // namespace

Result<format::Value> Call::raw_input() const {
  const net::HttpMessage& request = exchange->request();
  if (request.method == "GET") return parse_query(request.target);
  if (format::trimmed(request.body).empty()) return format::Value{.kind = format::Value::Kind::kMap};
  return format::parse_json(request.body);
}

void Call::reply_json(const std::string& json) const {
  exchange->respond(status, json + "\n", json_headers());
}

void Call::reply_ok() const {
  exchange->respond(status, "ok\n",
                    {{"Content-Type", "text/plain"},
                     {protocol::kTimeHeader, std::to_string(os::now().time_since_epoch().count())}});
}

AuditRecord Call::audit_record() const {
  constexpr std::size_t kEnough = 2048;
  const bool shows_body = !has_private_input && caller.proof != Caller::Proof::kNone;
  return {.user = caller.actor.user.name,
          .credential = caller.proof_text(),
          .from = origin.text(),
          .action = std::string(action),
          .subject = protocol::parse_token(subject) ? "a whole token" : subject,
          .detail = shows_body ? exchange->request().body.substr(0, kEnough) : ""};
}

void Call::audit_refusal(const Error& error) const {
  AuditRecord record = audit_record();
  record.refusal = error.code;
  // Such a message may quote the input.
  if (!has_private_input || error.code != ErrorCode::kInvalid) record.reason = error.message;
  auditor->write(std::move(record));
}

void Call::refuse(const Error& error, std::optional<int> with_status) const {
  const bool is_denied =
      with_status || error.code == ErrorCode::kUnauthenticated || error.code == ErrorCode::kForbidden;
  if (auditor != nullptr && (is_denied || exchange->request().method != "GET")) audit_refusal(error);
  net::Headers headers = json_headers();
  if (error.code == ErrorCode::kUnavailable)
    headers.emplace_back("Retry-After", with_status == kTooManyRequests ? "1" : "5");
  if (error.code == ErrorCode::kUnauthenticated) headers.emplace_back("WWW-Authenticate", "Bearer");
  const std::string json = format::to_json(api::Failure{.error = error}, format::JsonWriter::Style::kPublic);
  exchange->respond(with_status.value_or(status_of(error.code)), json + "\n", std::move(headers));
}

Result<> check_page_size(int limit) {
  if (limit >= 1 && limit <= limits::kPage) return {};
  return fail(ErrorCode::kInvalid, fmt::format("limit is {}, but must be from 1 to {}", limit, limits::kPage),
              "pass a page's `next` as `after` for more");
}

}  // namespace muster::server
