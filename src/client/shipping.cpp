#include "client/shipping.h"

#include <fmt/core.h>

#include "format/api_workflows.h"
#include "model/text.h"
#include "net/script.h"
#include "os/files.h"
#include "os/process.h"

namespace muster::client {
namespace {

// The same files give the same bytes, so the server keeps them once. Zip can't hold a time before 1980.
constexpr const char* kPack = R"sh(
  set -o pipefail; cd -- "$1" || exit
  names() { git ls-files -z --cached --others --exclude-standard 2>/dev/null; }
  [[ $(names | head -c 1) ]] || names() { printf '.\0'; }
  names | tar --create --exclude=.git --exclude=__pycache__ --sort=name --mtime=@315619200 --owner=0 \
    --group=0 --numeric-owner --ignore-failed-read --null --files-from=- | gzip --no-name | head -c "$2"
)sh";

}  // namespace

Result<std::string> Shipper::pack(const std::string& folder) {
  constexpr std::size_t kTooMuch = limits::kRequestBytes + 1;
  net::Script::Outcome packed;
  const net::Script tar(client_.loop(),
                        {.words = {"bash", "-c", kPack, "bash", folder, std::to_string(kTooMuch)},
                         .env = os::environment(),
                         .timeout = 10min,
                         .longest_answer = kTooMuch},
                        [&](net::Script::Outcome outcome) {
                          packed = std::move(outcome);
                          client_.loop().stop();
                        });
  client_.loop().run();
  if (packed.answer.size() == kTooMuch) {
    return fail(
        ErrorCode::kTooLarge,
        fmt::format("{} packs to more than {}", in_quotes(folder), to_text(Bytes{limits::kRequestBytes})),
        "have git ignore its data, and bring that as inputs");
  }
  // tar only warns of a file that git knows and that has been deleted. Any other that it can't read matters.
  if (!packed.succeeded || packed.text.contains("Cannot open"))
    return fail(ErrorCode::kInvalid, fmt::format("cannot pack {}: {}", in_quotes(folder), packed.text));
  return std::move(packed.answer);
}

Result<> Shipper::ship_for(JobSpec& spec) {
  std::string& code = spec.staging.code;
  const std::string& workdir = spec.container.workdir;
  // If the site gives it an image after all, it starts in the image's folder of that name.
  if (code.empty() && spec.container.image.empty() && !workdir.empty() && os::exists(workdir + "/."))
    code = workdir;
  if (code.empty() || is_digest(code)) return {};
  if (!digests_.contains(code)) {
    if (!os::exists(code + "/."))
      return fail(ErrorCode::kInvalid, fmt::format("code: {} is not a folder", in_quotes(code)));
    Result<std::string> archive = pack(code);
    MUSTER_TRY(archive);
    const Result<api::Code> sent = client_.call<api::Code>("POST", "/v1/code", std::move(*archive),
                                                           {{"Content-Type", "application/gzip"}});
    MUSTER_TRY(sent);
    digests_[code] = sent->digest;
  }
  code = digests_.at(code);
  return {};
}

}  // namespace muster::client
