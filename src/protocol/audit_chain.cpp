#include "protocol/audit_chain.h"

#include <fmt/core.h>

#include "format/api_security.h"
#include "format/units.h"
#include "model/text.h"
#include "net/crypto.h"

namespace muster::protocol {
namespace {

constexpr std::string_view kBeforeText = R"({"record":)";
constexpr std::string_view kAfterText = R"(,"previous":")";
constexpr std::size_t kHashDigits = 64;

std::unexpected<Error> broken(std::int64_t number, std::string_view how) {
  return fail(ErrorCode::kConflict, fmt::format("the audit trail is broken at record {}: {}", number, how));
}

}  // namespace

AuditLink chain(AuditRecord record, AuditHead& head) {
  record.number = head.number + 1;
  AuditLink link{.number = record.number,
                 .time = record.time,
                 .text = format::to_json(record, format::JsonWriter::Style::kPublic),
                 .previous = std::move(head.hash)};
  link.hash = net::sha256(link.previous + link.text);
  head = {.number = link.number, .hash = link.hash};
  return link;
}

std::string link_line(const AuditLink& link) {
  return fmt::format(R"({}{}{}{}","hash":"{}"}})", kBeforeText, link.text, kAfterText, link.previous,
                     link.hash);
}

Result<AuditLink> parse_link(std::string_view line) {
  line = format::trimmed(line);
  const Result<format::Value> whole = format::parse_json(line);
  const std::size_t end = line.rfind(kAfterText);
  if (!whole || !line.starts_with(kBeforeText) || end == std::string_view::npos || whole->items.size() != 3 ||
      whole->find("hash") == nullptr || whole->find("previous") == nullptr)
    return fail(ErrorCode::kInvalid, "it is not a line as `muster audit export` writes them");
  AuditLink link{.text = std::string(line.substr(kBeforeText.size(), end - kBeforeText.size())),
                 .previous = whole->find("previous")->text,
                 .hash = whole->find("hash")->text};
  const Result<AuditRecord> record = format::from_json<AuditRecord>(link.text);
  MUSTER_TRY(record);
  link.number = record->number;
  link.time = record->time;
  return link;
}

Result<> ChainCheck::take(const AuditLink& link) {
  const bool is_first = head_.number == 0;
  if (!first_) first_ = link.number;
  const std::int64_t due = is_first ? *first_ : head_.number + 1;
  if (link.number != due) return broken(due, fmt::format("record {} stands in its place", link.number));
  if (net::sha256(link.previous + link.text) != link.hash) return broken(due, "it does not match its hash");
  const Result<AuditRecord> record = format::from_json<AuditRecord>(link.text);
  if (!record || record->number != due || record->time != link.time || due < 1 || due == INT64_MAX)
    return broken(due, "it is filed under another number or time than its own");
  if (!is_first && link.previous != head_.hash)
    return broken(head_.number, "the next was made after another");
  head_ = {.number = link.number, .hash = link.hash};
  for (const AuditHead& anchor : anchors_) {
    if (anchor.number == due && anchor != head_)
      return broken(due, "it, or one before, has been rewritten with its hash");
  }
  return {};
}

Result<> ChainCheck::finish() const {
  for (const AuditHead& anchor : anchors_) {
    if (anchor.number > head_.number)
      return broken(head_.number + 1, fmt::format("those up to {} are missing", anchor.number));
    if (anchor.number != 0 && anchor.number < first())
      return fail(ErrorCode::kConflict,
                  fmt::format("record {} is no longer kept, so its hash proves nothing", anchor.number));
  }
  return {};
}

std::string head_text(const AuditHead& head) { return fmt::format("{}:{}", head.number, head.hash); }

Result<AuditHead> parse_head(std::string_view text) {
  const std::vector<std::string_view> parts = format::split(format::trimmed(text), ':');
  const auto number = parts.size() == 2 ? format::parse_integer(parts[0], 1, INT64_MAX).value_or(0) : 0;
  if (number != 0 && parts[1].size() == kHashDigits)
    return AuditHead{.number = number, .hash = format::lower_case(parts[1])};
  return fail(ErrorCode::kInvalid, in_quotes(text) + " is not the head of an audit trail",
              "`muster audit verify` prints one, as NUMBER:HASH");
}

}  // namespace muster::protocol
