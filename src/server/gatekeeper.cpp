#include "server/gatekeeper.h"

#include <fmt/core.h>

#include <algorithm>

#include "format/records.h"
#include "os/log.h"
#include "protocol/openid.h"

namespace muster::server {

const format::Record& record_of(format::Tag<PolicyQuestion>) {
  using format::field;
  using T = PolicyQuestion;
  static const format::Record kRecord{
      "PolicyQuestion",
      {field<&T::action>("action"), field<&T::by>("by"), field<&T::user>("user"), field<&T::groups>("groups"),
       field<&T::job>("job")}};
  return kRecord;
}

namespace {

// So that nobody can crowd the engine until it fails open, or keep others from it.
constexpr int kQuestionsOfAUser = 8;
constexpr std::size_t kQuestions = 128;

net::WebCall::Request request_for(const PolicyEngine& engine, const PolicyQuestion& question) {
  net::WebCall::Request request{
      .url = engine.url,
      .headers = {{"Content-Type", "application/json"}},
      .body = fmt::format(R"({{"input":{}}})", format::to_json(question, format::JsonWriter::Style::kPublic)),
      .timeout = engine.timeout};
  if (!engine.token.empty()) request.headers.emplace_back("Authorization", "Bearer " + engine.token);
  return request;
}

}  // namespace

std::optional<Result<>> verdict_in(std::string_view answer) {
  const Result<format::Value> document = format::parse_json(answer);
  if (!document) return std::nullopt;
  const format::Value* wrapped = document->find("result");
  const format::Value& result = wrapped == nullptr ? *document : *wrapped;
  const std::string allow =
      result.kind == format::Value::Kind::kScalar ? result.text : protocol::text_in(result, "allow");
  if (allow == "true") return Result<>();
  if (allow != "false") return std::nullopt;
  const std::string why = protocol::text_in(result, "message").substr(0, limits::kNoteBytes);
  return Result<>(
      fail(ErrorCode::kForbidden, "the site's policy refuses the job" + (why.empty() ? "" : ": " + why)));
}

Result<> Gatekeeper::ask(const PolicyQuestion& question, Done done) {
  const auto asker = [](const auto& call) { return call.first; };
  if (calls_.size() >= kQuestions || std::ranges::count(calls_, question.by, asker) >= kQuestionsOfAUser)
    return fail(ErrorCode::kUnavailable, "too many jobs are waiting for the site's policy engine",
                "submit fewer at a time");
  const PolicyEngine& engine = engine_.cluster().config().security.admission.webhook.value();
  const auto call = calls_.emplace(calls_.end(), question.by, std::nullopt);
  call->second.emplace(
      loop_, request_for(engine, question),
      [this, call, on_failure = engine.on_failure,
       done = std::move(done)](const Result<net::HttpMessage>& answer) mutable {
        const std::string user = std::move(call->first);
        calls_.erase(call);
        if (std::optional<Result<>> verdict =
                answer && answer->status == 200 ? verdict_in(answer->body) : std::nullopt) {
          done(std::move(*verdict));
          return;
        }
        const std::string why =
            answer ? fmt::format("status {}, without a verdict", answer->status) : answer.error().message;
        os::warn("the policy engine failed: {}", why);
        if (on_failure == Verdict::kDeny) {
          done(fail(ErrorCode::kForbidden,
                    "the site's policy engine gave no verdict, and no job is taken without one",
                    "try again later; the server's log says why"));
          return;
        }
        auditor_.write({.user = user, .action = "skipPolicyEngine", .detail = why});
        done({});
      });
  return {};
}

}  // namespace muster::server
