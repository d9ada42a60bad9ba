#include "model/staging.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "model/limits.h"
#include "model/output_path.h"
#include "model/text.h"

namespace muster {
namespace {

Result<> check_transfers(const Transfers& transfers, std::string_view what) {
  if (transfers.size() > limits::kTransfers)
    return fail(ErrorCode::kTooLarge, fmt::format("a job may have up to {} {}s", limits::kTransfers, what));
  std::set<std::string> variables;
  for (const auto& [name, place] : transfers) {
    if (!is_identifier(name) || !variables.insert(as_variable(name)).second) {
      return fail(ErrorCode::kInvalid, fmt::format("an {} can't be named {}", what, in_quotes(name)),
                  "it names a variable: use letters, digits and underscores, and each name once");
    }
    MUSTER_TRY(kind_of_place(place));
  }
  return {};
}

}  // namespace

Result<PlaceKind> kind_of_place(std::string_view place) {
  const auto refusal = [place] {
    return fail(ErrorCode::kInvalid, in_quotes(place) + " is no place that rclone knows",
                "write s3://BUCKET/PATH, an http or https URL, an absolute path, or REMOTE:PATH");
  };
  if (place.size() > limits::kPathBytes || place.contains('\0')) return refusal();
  if (place.starts_with('/')) return PlaceKind::kPath;
  const std::size_t colon = place.find(':');
  if (colon == 0 || colon == std::string_view::npos || place.starts_with('-') || place.find('/') < colon)
    return refusal();
  if (!place.substr(colon).starts_with("://")) return PlaceKind::kRemote;
  const std::string_view scheme = place.substr(0, colon);
  const std::string_view rest = place.substr(colon + 3);
  if (rest.empty() || rest.starts_with('/')) return refusal();
  if (scheme == "s3") return PlaceKind::kS3;
  if (scheme == "http" || scheme == "https") return PlaceKind::kWeb;
  return refusal();
}

// FNV-1a.
std::string cache_key(std::string_view source) {
  std::uint64_t hash = 0xCBF29CE484222325;
  for (const unsigned char byte : source) hash = (hash ^ byte) * 0x100000001B3;
  return fmt::format("{:016x}", hash);
}

std::string without_credentials(std::string text, std::string_view place) {
  const auto erase = [&](std::size_t from, std::size_t to) {
    if (from >= to || to == std::string_view::npos) return;
    const std::string_view part = place.substr(from, to - from);
    for (std::size_t at = 0; (at = text.find(part, at)) != std::string::npos;) text.erase(at, part.size());
  };
  if (kind_of_place(place) == PlaceKind::kWeb) {
    const std::size_t host = place.find("//") + 2;
    const std::size_t sign = place.substr(0, place.find_first_of("/?", host)).rfind('@');
    erase(place.find('?'), place.size());
    if (sign != std::string_view::npos) erase(host, sign + 1);
  } else if (kind_of_place(place) == PlaceKind::kRemote && place.find(',') < place.find(':')) {
    erase(place.find(','), place.rfind(':'));
  }
  return text;
}

bool is_digest(std::string_view text) {
  constexpr std::size_t kDigits = 64;
  return text.starts_with(kDigestPrefix) && text.size() == kDigestPrefix.size() + kDigits &&
         text.find_first_not_of("0123456789abcdef", kDigestPrefix.size()) == std::string_view::npos;
}

Result<> validate(const Staging& staging) {
  MUSTER_TRY(check_transfers(staging.inputs, "input"));
  MUSTER_TRY(check_transfers(staging.outputs, "output"));
  for (const auto& [name, place] : staging.outputs) {
    MUSTER_TRY(expand_output_path(place, {}));
    if (kind_of_place(place) == PlaceKind::kWeb)
      return fail(ErrorCode::kInvalid, fmt::format("output '{}' is a URL, which can only be read", name),
                  "for WebDAV, name a remote of your rclone");
  }
  if (staging.code.empty() || is_digest(staging.code)) return {};
  return fail(ErrorCode::kInvalid, fmt::format("code is {}, which is no digest", in_quotes(staging.code)),
              "send a .tar.gz to POST /v1/code first, as the commands do with a folder");
}

}  // namespace muster
