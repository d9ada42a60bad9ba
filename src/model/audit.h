#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "model/error.h"
#include "model/time.h"

namespace muster {

// One change or one refusal.
struct AuditRecord {
  std::int64_t number = 0;  // From 1, without gaps.
  Instant time;
  std::string user;        // Empty if that could not be told.
  std::string credential;  // By which they were known.
  std::string from;
  std::string action;
  std::string subject;
  std::string detail;
  std::optional<ErrorCode> refusal;
  std::string reason;
};

// A record as it was hashed. `hash` is the SHA-256 of `previous` followed by `text`.
struct AuditLink {
  std::int64_t number = 0;
  Instant time;
  std::string text;
  std::string previous;
  std::string hash;
};

// The last link of a chain.
struct AuditHead {
  std::int64_t number = 0;
  std::string hash;

  friend bool operator==(const AuditHead&, const AuditHead&) = default;
};

}  // namespace muster
