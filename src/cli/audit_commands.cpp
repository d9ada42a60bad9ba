#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <iostream>

#include "cli/commands.h"
#include "cli/job_request.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "format/api_security.h"
#include "format/units.h"
#include "model/text.h"
#include "os/clock.h"
#include "protocol/audit_chain.h"

namespace muster::cli {
namespace {

using client::Client;

constexpr std::string_view kSection = "Access";

AuditLink link_of(const api::AuditEntry& entry) {
  return {.number = entry.record.number,
          .time = entry.record.time,
          .text = entry.text,
          .previous = entry.previous,
          .hash = entry.hash};
}

// Until `take` says that it has enough, or there are no more.
Result<> each_page(Client& client, api::AuditQuery query,
                   const std::function<Result<bool>(const api::AuditPage&)>& take) {
  while (true) {
    const Result<api::AuditPage> page =
        client.call<api::AuditPage>("GET", "/v1/audit" + client::query_of(query));
    MUSTER_TRY(page);
    const Result<bool> wants_more = take(*page);
    MUSTER_TRY(wants_more);
    if (!*wants_more || !page->next) return {};
    query.after = *page->next;
  }
}

Result<api::AuditQuery> query_in(const Invocation& invocation) {
  api::AuditQuery query{.limit = limits::kPage};
  MUSTER_TRY(invocation.apply_to(query, {"since", "until", "limit"}));
  MUSTER_TRY(read_past_moment(invocation, "since", query.since));
  MUSTER_TRY(read_past_moment(invocation, "until", query.until));
  return query;
}

std::string table_of(const std::vector<AuditRecord>& records) {
  Table table({{.title = "NUMBER", .right = true, .dropped_at = 2},
               {.title = "TIME"},
               {.title = "USER"},
               {.title = "FROM"},
               {.title = "BY", .cut_to = 12, .dropped_at = 1},
               {.title = "ACTION"},
               {.title = "SUBJECT", .cut_to = 12},
               {.title = "WHAT", .cut_to = 20}});
  for (const AuditRecord& record : records) {
    const std::string what =
        record.refusal ? fmt::format("refused: {}",
                                     record.reason.empty() ? format::name_of(*record.refusal) : record.reason)
                       : record.detail;
    table.add({std::to_string(record.number), os::local_time(record.time), record.user, record.from,
               record.credential == record.from ? "" : record.credential, record.action, record.subject,
               what == "{}" ? "" : what});
  }
  return table.render(terminal_width());
}

Result<int> search(Client& client, const Invocation& invocation) {
  Result<api::AuditQuery> query = query_in(invocation);
  MUSTER_TRY(query);
  const Result<std::int64_t> most = format::parse_integer(
      invocation.has("limit") ? invocation.text("limit") : "100", 1, limits::kListedJobs);
  if (!most) return fail(ErrorCode::kInvalid, "--limit: " + most.error().message, most.error().hint);
  query->latest = true;
  query->limit = static_cast<int>(std::min<std::int64_t>(*most + 1, limits::kPage));
  std::vector<AuditRecord> records;
  MUSTER_TRY(each_page(client, *query, [&](const api::AuditPage& page) -> Result<bool> {
    for (const api::AuditEntry& entry : page.entries) records.push_back(entry.record);
    return std::ssize(records) <= *most;
  }));
  if (std::ssize(records) > *most) {
    records.resize(*most);
    note(fmt::format("these are the last {}; --limit shows more", *most));
  }
  std::ranges::reverse(records);
  if (invocation.has("json")) {
    print_json(records);
  } else {
    records.empty() ? note("no record matches") : print(table_of(records));
  }
  return 0;
}

Result<int> export_all(Client& client, const Invocation& invocation) {
  const Result<api::AuditQuery> query = query_in(invocation);
  MUSTER_TRY(query);
  MUSTER_TRY(each_page(client, *query, [](const api::AuditPage& page) -> Result<bool> {
    std::string lines;
    for (const api::AuditEntry& entry : page.entries) lines += protocol::link_line(link_of(entry)) + "\n";
    print(lines);
    return !output_failed();
  }));
  return 0;
}

Result<protocol::ChainCheck> check_file(const std::string& path, std::vector<AuditHead> anchors) {
  constexpr std::size_t kLongestLine = std::size_t{64} << 10;  // Far above any record.
  std::ifstream named(path);
  std::istream& file = path == "-" ? std::cin : named;
  if (!file) return os::cannot("open", path);
  protocol::ChainCheck check(std::nullopt, std::move(anchors));
  std::vector<char> buffer(kLongestLine);
  for (std::int64_t number = 1; !file.eof(); ++number) {
    if (!file.getline(buffer.data(), std::ssize(buffer)) && !file.eof())
      return fail(ErrorCode::kInvalid,
                  fmt::format("{}:{}: this is not a line of an exported audit trail", path, number));
    const std::string line = format::plain_text(buffer.data());
    if (format::trimmed(line).empty()) continue;
    const Result<AuditLink> link = protocol::parse_link(line);
    if (!link) return fail(ErrorCode::kInvalid, fmt::format("{}:{}: {}", path, number, link.error().message));
    MUSTER_TRY(check.take(*link));
  }
  if (check.head().number == 0) return fail(ErrorCode::kInvalid, in_quotes(path) + " holds no records");
  return check;
}

Result<protocol::ChainCheck> check_server(const Invocation& invocation, std::vector<AuditHead> anchors) {
  net::Loop loop;
  Result<Client> client = Client::find(loop, invocation.text("server"));
  MUSTER_TRY(client);
  std::optional<protocol::ChainCheck> check;
  MUSTER_TRY(each_page(*client, {.limit = limits::kPage}, [&](const api::AuditPage& page) -> Result<bool> {
    if (!check) {
      anchors.push_back(page.head);
      check.emplace(page.first, anchors);
    }
    for (const api::AuditEntry& entry : page.entries) MUSTER_TRY(check->take(link_of(entry)));
    return true;
  }));
  return std::move(*check);
}

Result<int> verify(const Invocation& invocation) {
  std::vector<AuditHead> anchors;
  if (invocation.has("head")) {
    Result<AuditHead> head = protocol::parse_head(invocation.text("head"));
    MUSTER_TRY(head);
    anchors.push_back(std::move(*head));
  }
  const Result<protocol::ChainCheck> check = invocation.words.empty()
                                                 ? check_server(invocation, std::move(anchors))
                                                 : check_file(invocation.words[0], std::move(anchors));
  MUSTER_TRY(check);
  MUSTER_TRY(check->finish());
  invocation.has("json") ? print_json(check->head())
                         : print(fmt::format("records {} to {} are intact; the head is {}\n", check->first(),
                                             check->head().number, protocol::head_text(check->head())));
  return 0;
}

}  // namespace

std::vector<Command> audit_commands() {
  const format::Record& query = record_of(format::Tag<api::AuditQuery>{});
  constexpr Flag kSince{.name = "since", .value = "TIME", .help = "A date, or a duration for that long ago"};
  constexpr Flag kUntil{.name = "until", .value = "TIME", .help = "Likewise"};
  return {
      {.name = "audit export",
       .section = kSection,
       .summary = "Print the audit trail with its hashes, a line of JSON for each record",
       .flags = flags_for(
           query,
           {kSince, kUntil, {.name = "after", .value = "NUMBER", .help = "Only the records after this one"}},
           {kServerFlag}),
       .examples = {"muster audit export > trail.jsonl", "muster audit export --after 5120 >> trail.jsonl"},
       .run = with_client<export_all>},
      {.name = "audit verify",
       .section = kSection,
       .summary = "Check that no record of the audit trail was edited or removed",
       .words = Words::kOptional,
       .usage = "[EXPORT]",
       .flags = {{.name = "head", .value = "HEAD", .help = "As an earlier check printed it"},
                 kJsonFlag,
                 kServerFlag},
       .details =
           "Whoever can write the store can also make all its hashes anew. So keep the head that this prints "
           "somewhere else, and give it to the next check.",
       .examples = {"muster audit verify", "muster audit verify trail.jsonl"},
       .run = verify},
      {.name = "audit",
       .section = kSection,
       .summary = "Search the record of all changes and refusals",
       .flags = flags_for(query,
                          {{.name = "user", .value = "USER"},
                           {.name = "action", .value = "ACTION"},
                           {.name = "subject", .value = "SUBJECT"},
                           {.name = "text", .value = "TEXT"},
                           {.name = "refused"},
                           kSince,
                           kUntil,
                           {.name = "limit", .value = "N", .help = "The last so many; default: 100"}},
                          {kJsonFlag, kServerFlag}),
       .examples = {"muster audit --refused --since 1d", "muster audit --subject 12"},
       .run = with_client<search>},
  };
}

}  // namespace muster::cli
