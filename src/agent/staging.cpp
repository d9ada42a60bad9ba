#include "agent/staging.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "agent/helper.h"
#include "agent/rclone.h"
#include "agent/staging_layout.h"
#include "format/units.h"
#include "model/text.h"
#include "net/crypto.h"
#include "net/http_client.h"
#include "os/files.h"
#include "protocol/refusal.h"

namespace muster::agent {
namespace {

constexpr int kTriesToLock = 10;
constexpr int kFirstLockFd = 150;  // Out of the way of those that scripts open by number.

using Fill = std::function<Result<>(const std::string& folder)>;

// The entries of one user's cache for one source.
class Shelf {
 public:
  Shelf(const protocol::Launch& launch, const std::string& source)
      : folder_(launch.provisions.staging),
        key_(cache_key(source)),
        note_("/jobs/" + launch.stamp + "-" + net::sha256(source)) {}

  // The one that this job has been given before, if that is still there.
  [[nodiscard]] std::optional<std::string> find_own() const {
    return find([&](const std::string& entry) { return os::exists(entry + note_); }, "");
  }

  [[nodiscard]] Result<std::string> find_or_make(const std::string& version, const Fill& fill) const {
    const Result<os::Fd> turn = take_turn();
    MUSTER_TRY(turn);
    const auto any = [](const std::string&) { return true; };
    std::optional<std::string> entry = find(any, version + "-");
    if (!entry) {
      const std::string draft = fmt::format("{}/{}{}", folder_, layout::kDraft, key_);
      Result<std::string> made = make(draft, version, fill);
      remove_own_tree(draft);
      MUSTER_TRY(made);
      entry = std::move(*made);
    }
    MUSTER_TRY(os::open_file(*entry + note_, O_WRONLY | O_CREAT, 0600));
    return *entry;
  }

 private:
  // Jobs that want the same source wait for each other, so that it is fetched once.
  [[nodiscard]] Result<os::Fd> take_turn() const {
    Result<os::Fd> file = os::open_file(folder_ + "/lock", O_RDWR | O_CREAT, 0600);
    MUSTER_TRY(file);
    struct flock range{.l_type = F_WRLCK,
                       .l_whence = SEEK_SET,
                       .l_start = std::stol(key_.substr(0, 12), nullptr, 16),
                       .l_len = 1};
    if (::fcntl(file->get(), F_OFD_SETLKW, &range) != 0) return os::cannot("lock", folder_);
    return file;
  }

  // The lock is never closed, and outlives an exec. Returns whether the folder is still there, now that it
  // has it.
  static bool keep(const std::string& path) {
    const Result<os::Fd> folder = os::open_file(path, O_RDONLY | O_DIRECTORY);
    return folder && ::flock(folder->get(), LOCK_SH) == 0 &&
           ::utimensat(AT_FDCWD, path.c_str(), nullptr, 0) == 0 &&
           ::fcntl(folder->get(), F_DUPFD, kFirstLockFd) >= 0;
  }

  [[nodiscard]] std::optional<std::string> find(const std::function<bool(const std::string&)>& suits,
                                                const std::string& version) const {
    const std::string start = fmt::format("{}{}-{}", layout::kEntry, key_, version);
    for (const std::string& name : os::list_folder(folder_)) {
      if (std::string entry = folder_ + "/" + name; name.starts_with(start) && suits(entry) && keep(entry))
        return entry;
    }
    return std::nullopt;
  }

  [[nodiscard]] Result<std::string> make(const std::string& draft, const std::string& version,
                                         const Fill& fill) const {
    remove_own_tree(draft);
    // Until it is locked, the agent may take it for one that was left behind.
    for (int tries = 0; !keep(draft); ++tries) {
      if (tries == kTriesToLock) return os::cannot("lock", draft);
      MUSTER_TRY(os::make_folders(draft, 0700));
    }
    for (const char* part : {"/data", "/jobs"}) MUSTER_TRY(os::make_folders(draft + part, 0700));
    MUSTER_TRY(fill(draft + "/data"));
    // Other jobs will have the same files.
    MUSTER_TRY(run_helper({"chmod", "-R", "a-w", "--", draft + "/data"}, {}));
    const Result<std::string> usage = run_helper({"du", "--summarize", "--bytes", "--", draft + "/data"}, {});
    MUSTER_TRY(usage);
    // Or a loss of power could leave an entry that looks whole.
    if (const Result<os::Fd> whole = os::open_file(draft, O_RDONLY)) ::syncfs(whole->get());
    std::string entry = fmt::format("{}/{}{}-{}-{}", folder_, layout::kEntry, key_, version,
                                    usage->substr(0, usage->find('\t')));
    if (std::rename(draft.c_str(), entry.c_str()) != 0) return os::cannot("make", entry);
    return entry;
  }

  std::string folder_;
  std::string key_;
  std::string note_;
};

Bytes size_of(const std::string& entry) {
  return {format::parse_integer(entry.substr(entry.rfind('-') + 1), 0, limits::kSize.count).value_or(0)};
}

// A job's inputs must fit into the cache together, or each would drive out the one before.
Result<std::string> fetch(const protocol::Launch& launch, const Rclone& rclone, const std::string& source,
                          Bytes others) {
  const Shelf shelf(launch, source);
  if (std::optional<std::string> entry = shelf.find_own()) return std::move(*entry);
  const Result<Rclone::Listing> listing = rclone.list(source);
  MUSTER_TRY(listing);
  const Bytes most = launch.staging_rules.cache_size;
  if (listing->size + others > most) {
    const std::string beside = others == Bytes{} ? "" : " beside other inputs of " + rounded(others);
    return fail(ErrorCode::kTooLarge,
                fmt::format("it has {}{}, and a node's cache holds {}", rounded(listing->size), beside,
                            rounded(most)),
                "read it in place, or have staging.cache_size raised");
  }
  // What can't be listed may have changed, so it serves only this job.
  const std::string version =
      listing->fingerprint.empty() ? net::sha256(launch.stamp + source) : listing->fingerprint;
  return shelf.find_or_make(version,
                            [&](const std::string& folder) { return rclone.download(source, folder, most); });
}

Result<std::string> ask_for_code(const protocol::Launch& launch) {
  const std::string& server = launch.env.at("MUSTER_SERVER");
  const net::HttpMessage request{
      .method = "GET",
      .target = fmt::format("/v1/jobs/{}/code", to_text(launch.task.job)),
      .headers = {{"Authorization", "Bearer " + launch.env.at("MUSTER_JOB_TOKEN")}}};
  net::Loop loop;
  Result<net::HttpMessage> answer;
  const net::HttpCall call(loop, {.unix_path = server.substr(server.find(':') + 1)}, request, 60s,
                           {.on_done = [&](Result<net::HttpMessage> got) {
                             answer = std::move(got);
                             loop.stop();
                           }});
  loop.run();
  MUSTER_TRY(answer);
  if (answer->status != 200) return std::unexpected(protocol::refusal_in(*answer));
  return std::move(answer->body);
}

Result<> unpack_code(const protocol::Launch& launch, const std::string& into) {
  const std::string& digest = launch.staging.code;
  const Result<std::string> entry =
      Shelf(launch, digest)
          .find_or_make(digest.substr(kDigestPrefix.size()), [&](const std::string& folder) -> Result<> {
            constexpr int kTries = 60;  // The server may be restarting.
            Result<std::string> archive = ask_for_code(launch);
            for (int tries = 1; !archive && archive.error().code == ErrorCode::kUnavailable && tries < kTries;
                 ++tries) {
              ::sleep(1);
              archive = ask_for_code(launch);
            }
            MUSTER_TRY(archive);
            return os::replace_private_file(folder + "/code.tar.gz", *archive);
          });
  MUSTER_TRY(entry);
  MUSTER_TRY(os::make_folders(into, 0777));
  MUSTER_TRY(run_helper({"tar", "--extract", "--gzip", "--no-same-owner", "--file",
                         *entry + "/data/code.tar.gz", "--directory", into},
                        {{"PATH", "/usr/bin:/bin"}}));
  return {};
}

// Everyone can read why a job has failed.
std::unexpected<Error> failure(std::string_view what, const std::string& place, const Error& error) {
  return fail(ErrorCode::kUnavailable,
              without_credentials(fmt::format("cannot {} {}: {}", what, place, to_text(error)), place));
}

}  // namespace

Result<> bring_data(const protocol::Launch& launch, const Environment& env) {
  const Staging& staging = launch.staging;
  if (staging.empty()) return {};
  const std::string run = layout::run_of(launch.provisions.staging, launch.task);
  remove_own_tree(run);
  MUSTER_TRY(os::make_folders(run + "/inputs", 0700));
  const Rclone rclone(env);
  Bytes fetched;
  for (const auto& [name, source] : staging.inputs) {
    const Result<std::string> entry = fetch(launch, rclone, source, fetched);
    if (!entry) return failure(fmt::format("fetch input '{}' from", name), source, entry.error());
    fetched = fetched + size_of(*entry);
    if (::symlink((*entry + "/data").c_str(), fmt::format("{}/inputs/{}", run, name).c_str()) != 0)
      return os::cannot("link", name);
  }
  for (const auto& [name, place] : staging.outputs)
    MUSTER_TRY(
        os::make_folders(layout::outputs_of(launch.provisions.staging, launch.task) + "/" + name, 0777));
  const Result<> unpacked = staging.code.empty() ? Result<>() : unpack_code(launch, run + "/code");
  return unpacked ? unpacked : failure("get the job's", "code", unpacked.error());
}

Result<> send_outputs(const protocol::Launch& launch, const Environment& env) {
  const std::string outputs = layout::outputs_of(launch.provisions.staging, launch.task);
  const Rclone rclone(env);
  for (const auto& [name, place] : launch.staging.outputs) {
    if (const Result<> sent = rclone.upload(fmt::format("{}/{}", outputs, name), place); !sent)
      return failure(fmt::format("copy output '{}' to", name), place, sent.error());
  }
  remove_own_tree(outputs);
  return {};
}

}  // namespace muster::agent
