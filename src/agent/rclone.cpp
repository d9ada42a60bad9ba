#include "agent/rclone.h"

#include <fmt/core.h>

#include <algorithm>

#include "agent/helper.h"
#include "format/units.h"
#include "model/staging.h"
#include "net/crypto.h"
#include "os/files.h"

namespace muster::agent {
namespace {

bool is_one_url(const std::string& place) {
  return kind_of_place(place) == PlaceKind::kWeb && !place.ends_with('/');
}

// A URL goes in a variable, since rclone would split it at its commas and colons.
std::string as_rclone_has_it(const std::string& place) {
  if (kind_of_place(place) == PlaceKind::kS3) return ":s3:" + place.substr(place.find("//") + 2);
  return kind_of_place(place) == PlaceKind::kWeb ? ":http:" : place;
}

// It repeats itself for each try, and ends with the gist.
std::string last_line_of(std::string_view said) {
  said = said.substr(said.rfind('\n') + 1);
  for (const std::string_view level : {"NOTICE: ", "ERROR : ", "CRITICAL: "}) {
    if (said.contains(level)) said.remove_prefix(said.find(level) + level.size());
  }
  return std::string(said);
}

}  // namespace

// Inserting never replaces, so the job's own settings hold.
Rclone::Rclone(Environment env) : env_(std::move(env)) {
  if (const auto secrets = env_.find("MUSTER_SECRETS_DIR");
      secrets != env_.end() && os::exists(secrets->second + "/rclone.conf"))
    env_.emplace("RCLONE_CONFIG", secrets->second + "/rclone.conf");
  for (const char* name : {"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}) {
    if (env_.contains(name))
      env_.insert({{"RCLONE_S3_ENDPOINT", env_[name]}, {"RCLONE_S3_PROVIDER", "Other"}});
  }
  if (env_.contains("AWS_ACCESS_KEY_ID") || env_.contains("AWS_PROFILE") ||
      os::exists(env_["HOME"] + "/.aws/credentials"))
    env_.emplace("RCLONE_S3_ENV_AUTH", "true");
  // The node's own role is not the user's.
  env_.insert({{"AWS_EC2_METADATA_DISABLED", "true"},
               {"RCLONE_S3_PROVIDER", "AWS"},
               {"RCLONE_S3_NO_CHECK_BUCKET", "true"},
               {"RCLONE_COPY_LINKS", "true"}});
}

Result<std::string> Rclone::run(std::vector<std::string> words, const std::string& place) const {
  constexpr std::size_t kLongestListing = std::size_t{1} << 30;
  Environment env = env_;
  if (kind_of_place(place) == PlaceKind::kWeb) env["RCLONE_HTTP_URL"] = place;
  words.insert(words.begin(), "rclone");
  Result<std::string> output = run_helper(words, env, kLongestListing);
  if (output) return output;
  if (output.error().code == ErrorCode::kNotFound)
    return fail(ErrorCode::kNotFound, output.error().message, "inputs and outputs need it");
  return fail(ErrorCode::kUnavailable, "rclone: " + last_line_of(output.error().message));
}

Result<Rclone::Listing> Rclone::list(const std::string& place) const {
  // A bucket's own times come with its listing, where those of the files would cost a request each.
  const Result<std::string> text = run(
      {"lsf", "--recursive", "--files-only", "--format=stp", "--use-server-modtime", as_rclone_has_it(place)},
      place);
  if (is_one_url(place) && std::ranges::count(text.value_or(""), '\n') != 1)
    return Listing{};  // A signed URL is good only for a GET.
  MUSTER_TRY(text);
  if (text->empty()) return fail(ErrorCode::kNotFound, "rclone finds no file there");

  std::vector<std::string_view> lines = format::split(*text, '\n');
  std::ranges::sort(lines);
  Listing listing;
  std::string whole = place;
  for (const std::string_view line : lines) {
    listing.size.count +=
        format::parse_integer(line.substr(0, line.find(';')), 0, limits::kSize.count).value_or(0);
    whole += line;
  }
  listing.fingerprint = net::sha256(whole);
  return listing;
}

Result<> Rclone::download(const std::string& place, const std::string& folder, Bytes most) const {
  const std::string limit = fmt::format("--max-transfer={}B", most.count + 1);
  MUSTER_TRY(is_one_url(place) ? run({"copyurl", limit, "--auto-filename", place, folder}, place)
                               : run({"copy", limit, as_rclone_has_it(place), folder}, place));
  return {};
}

Result<> Rclone::upload(const std::string& folder, const std::string& place) const {
  MUSTER_TRY(run({"copy", folder, as_rclone_has_it(place)}, place));
  return {};
}

}  // namespace muster::agent
