#pragma once

#include <optional>
#include <string>
#include <vector>

#include "format/records.h"
#include "model/audit.h"
#include "model/token.h"

// Tokens, signing in, secrets and the audit trail, as the REST API shows them.
namespace muster::api {

struct Token {
  std::string id;
  std::string user;
  std::string note;
  Instant created;
  std::optional<Instant> expires;
  Role role = Role::kAdmin;
  std::string queue;
  std::string signed_in_as;
  std::string peer;
  std::optional<std::string> token;
};

struct TokenList {
  std::vector<Token> tokens;
};

struct TokenRequest {
  std::string user;
  std::string note;
  std::optional<Duration> expires;
  std::optional<Role> role;
  std::string queue;
  std::string peer;
};

struct JoinQuery {
  std::optional<Duration> expires;
};

struct SignInPlace {
  std::string issuer;
  std::string client_id;
  std::vector<std::string> scopes;
  std::string pin;
};

// With none of these, the request's own token counts.
struct SessionRequest {
  std::string ticket;
  std::string code;
  std::string code_verifier;
  std::string redirect_uri;
};

struct Session {
  std::string key;
  Instant expires;
};

struct Ticket {
  std::string url;
  Instant expires;
};

struct BrowserSignIn {
  std::string url;
  std::string client_id;
  std::vector<std::string> scopes;
};

struct RotationRequest {
  Duration overlap = 24h * 30;
};

struct Rotation {
  std::string pin;
  Instant previous_until;
};

struct SecretAddress {
  std::string queue;
};

struct SecretRequest {
  std::string value;
  std::string queue;
};

struct Secret {
  std::string name;
  std::string queue;
  std::string set_by;
  Instant set_at;
};

struct SecretList {
  std::vector<Secret> secrets;
};

struct AuditQuery {
  std::string user;
  std::string action;
  std::string subject;
  std::string text;
  bool refused = false;
  std::optional<Instant> since;
  std::optional<Instant> until;
  std::int64_t after = 0;
  bool latest = false;
  int limit = 500;
};

struct AuditEntry {
  AuditRecord record;
  std::string text;
  std::string previous;
  std::string hash;
};

struct AuditPage {
  std::vector<AuditEntry> entries;
  std::optional<std::int64_t> next;
  std::int64_t first = 0;
  AuditHead head;
};

}  // namespace muster::api

namespace muster::format {

[[nodiscard]] const Record& record_of(Tag<TokenTerms>);
[[nodiscard]] const Record& record_of(Tag<StoredSecret>);
[[nodiscard]] const Record& record_of(Tag<AuditRecord>);
[[nodiscard]] const Record& record_of(Tag<AuditHead>);

[[nodiscard]] const Record& record_of(Tag<api::Token>);
[[nodiscard]] const Record& record_of(Tag<api::TokenList>);
[[nodiscard]] const Record& record_of(Tag<api::TokenRequest>);
[[nodiscard]] const Record& record_of(Tag<api::JoinQuery>);
[[nodiscard]] const Record& record_of(Tag<api::SignInPlace>);
[[nodiscard]] const Record& record_of(Tag<api::SessionRequest>);
[[nodiscard]] const Record& record_of(Tag<api::Session>);
[[nodiscard]] const Record& record_of(Tag<api::Ticket>);
[[nodiscard]] const Record& record_of(Tag<api::BrowserSignIn>);
[[nodiscard]] const Record& record_of(Tag<api::RotationRequest>);
[[nodiscard]] const Record& record_of(Tag<api::Rotation>);
[[nodiscard]] const Record& record_of(Tag<api::SecretAddress>);
[[nodiscard]] const Record& record_of(Tag<api::SecretRequest>);
[[nodiscard]] const Record& record_of(Tag<api::Secret>);
[[nodiscard]] const Record& record_of(Tag<api::SecretList>);
[[nodiscard]] const Record& record_of(Tag<api::AuditQuery>);
[[nodiscard]] const Record& record_of(Tag<api::AuditPage>);

}  // namespace muster::format
