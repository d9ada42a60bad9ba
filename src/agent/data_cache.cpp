#include "agent/data_cache.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "agent/quarters.h"
#include "agent/staging_layout.h"
#include "agent/task_records.h"
#include "format/records.h"
#include "format/units.h"
#include "model/text.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/log.h"
#include "os/random.h"
#include "os/users.h"

namespace muster::agent {
namespace {

constexpr Duration kKeepOutputs = 24h * 7;  // That were never sent.
constexpr const char* kRulesFile = "/staging.json";

Instant last_change_of(const std::string& path) {
  struct stat about{};
  return ::lstat(path.c_str(), &about) == 0
             ? Instant{(1s * about.st_mtim.tv_sec) + Duration(about.st_mtim.tv_nsec / 1'000'000)}
             : Instant{};
}

}  // namespace

struct DataCache::Entry {
  Instant used;
  std::string path;
  std::string key;
  Bytes size;
};

DataCache::DataCache(net::Loop& loop, const Folders& folders) : loop_(loop), state_(folders.state) {
  if (const Result<std::string> saved = os::read_file(state_ + kRulesFile))
    rules_ = format::from_json<StagingRules>(*saved).value_or(StagingRules{});
}

Result<> DataCache::furnish(protocol::Launch& launch) {
  if (launch.staging.empty()) return {};
  const auto text_of = [](const std::optional<StagingRules>& rules) {
    return format::to_json(rules, format::JsonWriter::Style::kExact);
  };
  if (text_of(std::exchange(rules_, launch.staging_rules)) != text_of(rules_))
    MUSTER_TRY(os::replace_private_file(state_ + kRulesFile, text_of(rules_)));

  const std::string& own = launch.provisions.staging =
      fmt::format("{}/{}", root(), std::to_underlying(launch.user.uid));
  MUSTER_TRY(make_users_cache(root(), own, launch.user));
  const std::string run = layout::run_of(own, launch.task);
  for (const auto& [name, source] : launch.staging.inputs)
    launch.env["MUSTER_INPUT_" + as_variable(name)] = fmt::format("{}/inputs/{}", run, name);
  for (const auto& [name, place] : launch.staging.outputs)
    launch.env["MUSTER_OUTPUT_" + as_variable(name)] = layout::outputs_of(own, launch.task) + "/" + name;
  if (!launch.staging.code.empty()) launch.directory = run + "/code";
  return {};
}

std::vector<std::string> DataCache::sweep(const std::function<bool(const TaskId&)>& is_running) {
  if (!rules_) return {};
  std::vector<Entry> entries;
  for (const std::string& uid : os::list_folder(root())) {
    if (format::parse_integer(uid, 0, UINT32_MAX))
      std::ranges::move(sweep_user(uid, is_running), std::back_inserter(entries));
  }
  std::ranges::sort(entries, {}, &Entry::used);
  Bytes total;
  for (const Entry& entry : entries) total = total + entry.size;

  // The newest has just been fetched for a job.
  std::vector<std::string> keys;
  for (const Entry& entry : entries) {
    if (total > rules_->cache_size && &entry != &entries.back() && discard(entry.path)) {
      total = total - entry.size;
    } else {
      keys.push_back(entry.key);
    }
  }
  empty_trash();
  std::ranges::reverse(keys);
  keys.resize(std::min(keys.size(), limits::kCachedInputs));
  return keys;
}

std::vector<DataCache::Entry> DataCache::sweep_user(const std::string& uid,
                                                    const std::function<bool(const TaskId&)>& is_running) {
  std::vector<Entry> entries;
  for (const std::string& name : os::list_folder(root() + "/" + uid)) {
    const std::string path = fmt::format("{}/{}/{}", root(), uid, name);
    const std::vector<std::string_view> parts = format::split(name, '-');
    const std::optional<TaskId> task = parts.size() == 2 ? task_of_file(parts[1]) : std::nullopt;
    if (name.starts_with(layout::kEntry) && parts.size() == 4) {
      const Bytes size{
          format::parse_integer(parts[3], 0, rules_->cache_size.count).value_or(rules_->cache_size.count)};
      entries.push_back({.used = std::min(last_change_of(path), os::now()),
                         .path = path,
                         .key = fmt::format("{}/{}", uid, parts[1].substr(0, 16)),
                         .size = size});
    } else if (task && !is_running(*task)) {
      clear_after(root() + "/" + uid, *task);
    } else if (!task && name.starts_with(layout::kDraft)) {
      discard(path);
    }
  }
  return entries;
}

// The week of its outputs begins when it has ended, however long ago they were written.
void DataCache::clear_after(const std::string& users_folder, const TaskId& task) {
  const std::string outputs = layout::outputs_of(users_folder, task);
  if (const std::string run = layout::run_of(users_folder, task); os::exists(run)) {
    ::utimensat(AT_FDCWD, outputs.c_str(), nullptr, AT_SYMLINK_NOFOLLOW);
    discard(run);
  } else if (os::now() - last_change_of(outputs) > kKeepOutputs) {
    discard(outputs);
  }
}

// Into a folder of our own first, so that nobody ever finds half of it.
bool DataCache::discard(const std::string& path) {
  const Result<os::Fd> folder = os::open_file(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  return folder && ::flock(folder->get(), LOCK_EX | LOCK_NB) == 0 &&
         os::make_folders(root() + "/trash", 0700) &&
         std::rename(path.c_str(), fmt::format("{}/trash/{}", root(), os::random_hex(8)).c_str()) == 0;
}

// By rm, which no link and no depth misleads, and which may take its time.
void DataCache::empty_trash() {
  const std::string trash = root() + "/trash";
  if (removal_ || os::list_folder(trash).empty()) return;
  const std::string line =
      std::string(os::is_root() ? "" : R"(chmod -R u+rwx "$1"; )") + R"(rm -rf --one-file-system -- "$1"/*)";
  removal_.emplace(loop_, net::Script::Call{.words = {"sh", "-c", line, "sh", trash}, .timeout = 24h},
                   [this, trash](const net::Script::Outcome& outcome) {
                     removal_.reset();
                     outcome.succeeded ? empty_trash()
                                       : os::warn("could not empty '{}': {}", trash, outcome.text);
                   });
}

}  // namespace muster::agent
