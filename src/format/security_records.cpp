// Roles, single sign-on, admission, secrets, isolation and containers, as they are configured.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "format/records.h"
#include "format/units.h"
#include "format/urls.h"
#include "model/text.h"

namespace muster::format {
namespace {

using namespace std::string_view_literals;

Result<> must(bool holds, std::string message, std::string hint = {}) {
  if (holds) return {};
  return fail(ErrorCode::kInvalid, std::move(message), std::move(hint));
}

Result<> check_path(std::string_view key, const std::string& path) {
  return must(path.empty() || (path.starts_with('/') && !path.contains('\0')),
              fmt::format("{} must be an absolute path", key));
}

Result<> check_whole(const Grant& grant) {
  MUSTER_TRY(
      must(grant.role != Role::kNone, "a grant can't take a role away", "lower `default_role` instead"));
  return must(!grant.users.empty() || !grant.groups.empty(), "the grant names neither `users` nor `groups`");
}

Result<> check_whole(const AccountRule& rule) {
  return must(rule.user.empty() != rule.group.empty(), "give either `user` or `group`");
}

Result<> check_whole(const Sso& sso) {
  MUSTER_TRY(check_private_url(sso.issuer));
  MUSTER_TRY(must(!sso.client_id.empty(), "client_id is empty"));
  MUSTER_TRY(
      must(sso.session >= 1s && sso.min_uid >= 1, "session must be at least 1s, and min_uid at least 1"));
  return must(
      sso.same_name || !sso.accounts.empty(), "nobody would get a Unix account",
      "list `accounts`, or say `same_name: true` if users can't choose their own names at the provider");
}

Result<> check_whole(const AdmissionRule& rule) {
  MUSTER_TRY(validate_name("rule", rule.name));
  if (!rule.defaults.image.empty()) MUSTER_TRY(full_image_name(rule.defaults.image));
  for (const std::optional<Duration>& time : {rule.defaults.time, rule.defaults.max_idle, rule.caps.time})
    MUSTER_TRY(must(time.value_or(1s) >= 1s, "a time in a rule must be at least 1s"));
  for (const std::string& pattern : rule.images) {
    const bool is_whole = pattern.contains('*') ? pattern.contains('/') || pattern == "*"
                                                : full_image_name(pattern).value_or("") == pattern;
    MUSTER_TRY(must(is_whole, in_quotes(pattern) + " would match no image",
                    "write names in full, like docker.io/library/ubuntu:* or registry.example.org/*"));
  }
  return {};
}

Result<> check_whole(const PolicyEngine& engine) {
  MUSTER_TRY(check_private_url(engine.url));
  MUSTER_TRY(must(engine.token.find_first_of("\r\n") == std::string::npos, "the token has a line break"));
  return must(engine.timeout > 0s && engine.timeout <= 30s, "timeout must be above 0s and at most 30s");
}

Result<> check_whole(const SecretSources& sources) {
  MUSTER_TRY(check_path("key_file", sources.key_file));
  return must(sources.timeout > 0s, "timeout must be above 0s");
}

Result<> check_whole(const Isolation& isolation) {
  constexpr std::int64_t kMostPids = 4 << 20;
  const std::int64_t most = isolation.max_processes.value_or(1);
  return must(most >= 1 && most <= kMostPids, fmt::format("max_processes must be from 1 to {}", kMostPids));
}

Result<> check_whole(const ContainerRules& rules) { return check_path("cache", rules.cache); }

Result<> check_whole(const TlsFiles& files) {
  MUSTER_TRY(check_path("certificate", files.certificate));
  return check_path("key", files.key);
}

template <class T>
void check(Reader& reader, const Value& value, void* record) {
  if (const Result<> valid = check_whole(*static_cast<T*>(record)); !valid)
    reader.problem(value, valid.error());
}

// At many providers, users can edit the claim that is the default.
void check_sso(Reader& reader, const Value& value, void* record) {
  check<Sso>(reader, value, record);
  const auto names_a_user = [](const AccountRule& rule) { return !rule.user.empty(); };
  if (value.find("user_claim") != nullptr ||
      std::ranges::none_of(static_cast<Sso*>(record)->accounts, names_a_user))
    return;
  reader.problem(value,
                 {.code = ErrorCode::kInvalid,
                  .message = "`accounts` names users, but not by which claim",
                  .hint = "set `user_claim` to one that they can't choose, such as sub or a verified email"});
}

}  // namespace

void Codec<Mount>::read(Reader& reader, const Value& value, Mount& into) {
  if (!reader.expect(value, Value::Kind::kScalar)) return;
  Result<Mount> mount = parse_mount(value.text);
  mount ? static_cast<void>(into = std::move(*mount)) : reader.problem(value, mount.error());
}
void Codec<Mount>::write(JsonWriter& json, const Mount& from) { json.string(to_text(from)); }
void Codec<Mount>::schema(SchemaWriter& out) { Codec<std::string>::schema(out); }

Names names_of(Tag<Role>) {
  static constexpr std::array kNames{"none"sv,          "viewer"sv,   "user"sv,
                                     "queue_manager"sv, "operator"sv, "administrator"sv};
  return kNames;
}

Names names_of(Tag<RequiredField>) {
  static constexpr std::array kNames{"name"sv,  "project"sv,    "comment"sv,  "time"sv,
                                     "image"sv, "checkpoint"sv, "gpu_type"sv, "memory"sv};
  return kNames;
}

Names names_of(Tag<Verdict>) {
  static constexpr std::array kNames{"deny"sv, "allow"sv};
  return kNames;
}

const Record& record_of(Tag<Container>) {
  using T = Container;
  static const Record kRecord{
      "Container",
      {field<&T::image>("image", "Run in this OCI image, such as registry.example.org/team/train:v2"),
       field<&T::mounts>("mounts", "What it sees of the node besides its directory: /data, /data:/inside:ro"),
       field<&T::workdir>("workdir", "Where it starts in its image. Without an image, as `code`"),
       field<&T::keep_env>("keep_env", "The job's variables that the image's don't replace")}};
  return kRecord;
}

const Record& record_of(Tag<Grant>) {
  using T = Grant;
  static const Record kRecord{
      "Grant",
      {field<&T::role>("role").as_required(), field<&T::users>("users"), field<&T::groups>("groups"),
       field<&T::queue>("queue"), field<&T::max_priority>("max_priority")},
      check<T>};
  return kRecord;
}

const Record& record_of(Tag<AccountRule>) {
  using T = AccountRule;
  static const Record kRecord{
      "AccountRule",
      {field<&T::user>("user"), field<&T::group>("group"), field<&T::account>("account").as_required()},
      check<T>};
  return kRecord;
}

const Record& record_of(Tag<Sso>) {
  using T = Sso;
  static const Record kRecord{
      "Sso",
      {field<&T::issuer>("issuer").as_required(), field<&T::client_id>("client_id").as_required(),
       field<&T::audience>("audience"), field<&T::scopes>("scopes"), field<&T::user_claim>("user_claim"),
       field<&T::groups_claim>("groups_claim"), field<&T::accounts>("accounts"),
       field<&T::same_name>("same_name"), field<&T::min_uid>("min_uid"), field<&T::session>("session")},
      check_sso};
  return kRecord;
}

const Record& record_of(Tag<JobDefaults>) {
  using T = JobDefaults;
  static const Record kRecord{
      "JobDefaults",
      {field<&T::project>("project"), field<&T::image>("image"), field<&T::mounts>("mounts"),
       field<&T::time>("time"), field<&T::max_idle>("max_idle")}};
  return kRecord;
}

const Record& record_of(Tag<JobCaps>) {
  using T = JobCaps;
  static const Record kRecord{"JobCaps",
                              {field<&T::gpus>("gpus"), field<&T::nodes>("nodes"), field<&T::cpus>("cpus"),
                               field<&T::memory>("memory"), field<&T::time>("time"),
                               field<&T::array>("array"), field<&T::retries>("retries")}};
  return kRecord;
}

const Record& record_of(Tag<AdmissionRule>) {
  using T = AdmissionRule;
  static const Record kRecord{"AdmissionRule",
                              {field<&T::name>("name").as_required(), field<&T::applies_to>("for"),
                               field<&T::defaults>("defaults"), field<&T::require>("require"),
                               field<&T::images>("images"), field<&T::caps>("caps"), field<&T::hint>("hint")},
                              check<T>};
  return kRecord;
}

const Record& record_of(Tag<PolicyEngine>) {
  using T = PolicyEngine;
  static const Record kRecord{
      "PolicyEngine",
      {field<&T::url>("url").as_required(), field<&T::token>("token"), field<&T::timeout>("timeout"),
       field<&T::on_failure>("on_failure").as_required()},
      check<T>};
  return kRecord;
}

const Record& record_of(Tag<Admission>) {
  static const Record kRecord{"Admission",
                              {field<&Admission::rules>("rules"), field<&Admission::webhook>("webhook")}};
  return kRecord;
}

const Record& record_of(Tag<SecretSources>) {
  using T = SecretSources;
  static const Record kRecord{
      "SecretSources",
      {field<&T::key_file>("key_file"), field<&T::command>("command"), field<&T::timeout>("timeout")},
      check<T>};
  return kRecord;
}

const Record& record_of(Tag<Isolation>) {
  using T = Isolation;

  static const Record kRecord{"Isolation",
                              {field<&T::devices>("devices"), field<&T::max_processes>("max_processes"),
                               field<&T::private_tmp>("private_tmp")},
                              check<T>};
  return kRecord;
}

const Record& record_of(Tag<ContainerRules>) {
  using T = ContainerRules;
  static const Record kRecord{
      "ContainerRules",
      {field<&T::runtime>("runtime"), field<&T::cache>("cache"), field<&T::keep_images>("keep_images")},
      check<T>};
  return kRecord;
}

const Record& record_of(Tag<TlsFiles>) {
  using T = TlsFiles;
  static const Record kRecord{
      "TlsFiles",
      {field<&T::certificate>("certificate").as_required(), field<&T::key>("key").as_required()},
      check<T>};
  return kRecord;
}

const Record& record_of(Tag<Security>) {
  using T = Security;
  static const Record kRecord{"Security",
                              {field<&T::roles>("roles"), field<&T::default_role>("default_role"),
                               field<&T::private_jobs>("private_jobs"), field<&T::sso>("sso"),
                               field<&T::max_token_lifetime>("max_token_lifetime"),
                               field<&T::join_token_lifetime>("join_token_lifetime"), field<&T::tls>("tls"),
                               field<&T::request_rate>("request_rate"), field<&T::admission>("admission"),
                               field<&T::secrets>("secrets"), field<&T::isolation>("isolation"),
                               field<&T::containers>("containers"), field<&T::keep_audit>("keep_audit")}};
  return kRecord;
}

}  // namespace muster::format
