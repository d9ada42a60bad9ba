#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/audit.h"

// How the records of the audit trail are chained, checked and exported.
namespace muster::protocol {

// Numbers the record, and moves the head on to it.
[[nodiscard]] AuditLink chain(AuditRecord record, AuditHead& head);

// One line of JSON, from which `parse_link` gets the very bytes that were hashed.
[[nodiscard]] std::string link_line(const AuditLink& link);
[[nodiscard]] Result<AuditLink> parse_link(std::string_view line);

// Follows a chain, link by link.
class ChainCheck {
 public:
  // The chain must begin at `first` if that is given, and pass through each anchor.
  ChainCheck(std::optional<std::int64_t> first, std::vector<AuditHead> anchors)
      : first_(first), anchors_(std::move(anchors)) {}

  [[nodiscard]] Result<> take(const AuditLink& link);
  [[nodiscard]] Result<> finish() const;

  [[nodiscard]] std::int64_t first() const { return first_.value_or(0); }
  [[nodiscard]] const AuditHead& head() const { return head_; }

 private:
  std::optional<std::int64_t> first_;
  std::vector<AuditHead> anchors_;
  AuditHead head_;
};

// NUMBER:HASH.
[[nodiscard]] std::string head_text(const AuditHead& head);
[[nodiscard]] Result<AuditHead> parse_head(std::string_view text);

}  // namespace muster::protocol
