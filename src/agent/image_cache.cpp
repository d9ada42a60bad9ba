#include "agent/image_cache.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <span>
#include <utility>

#include "agent/helper.h"
#include "format/units.h"
#include "format/urls.h"
#include "format/value.h"
#include "net/crypto.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/process.h"

// A cache has a folder for each digest, with `root` and `config.json`; and a note for each name, which holds
// "DIGEST JOB.ATTEMPT" as of the last time that it was asked for.
namespace muster::agent {
namespace {

constexpr std::string_view kImagePrefix = "sha256:";

class Cache {
 public:
  Cache(const protocol::Launch& launch, Environment env)
      : launch_(launch),
        folder_(launch.provisions.images),
        name_(full_image_name(launch.container.image).value()),
        env_(std::move(env)) {
    // The submitter's may be on another machine.
    if (!os::exists(env_["XDG_RUNTIME_DIR"])) env_["XDG_RUNTIME_DIR"] = folder_;
    env_["XDG_DATA_HOME"] = env_["TMPDIR"] = folder_;
  }

  // The folder of the image.
  Result<std::string> find_or_pull() {
    const Result<std::string> digest = resolve();
    MUSTER_TRY(digest);
    std::string place = folder_ + "/" + *digest;
    if (!os::exists(place)) {
      const Result<os::Fd> lock = os::open_file(folder_ + "/lock", O_RDWR | O_CREAT, 0600);
      MUSTER_TRY(lock);
      ::flock(lock->get(), LOCK_EX);
      if (!os::exists(place)) MUSTER_TRY(pull(*digest, place));
    }
    const std::string draft = fmt::format("{}.{}", note(), ::getpid());
    if (const Result<os::Fd> file = os::open_file(draft, O_WRONLY | O_CREAT | O_TRUNC, 0600);
        file && os::write_all(file->get(), *digest + " " + attempt()))
      std::ignore = std::rename(draft.c_str(), note().c_str());
    return place;
  }

 private:
  [[nodiscard]] std::string note() const { return folder_ + "/name-" + net::sha256(name_); }
  [[nodiscard]] std::string attempt() const {
    return fmt::format("{}.{}", to_text(launch_.task.job), launch_.task.attempt);
  }
  // As with Docker, a registry on this machine needs no TLS.
  [[nodiscard]] std::vector<std::string> lenient_if_local(std::vector<std::string> words,
                                                          const char* flag) const {
    if (format::is_loopback_host(name_.substr(0, name_.find('/')))) words.insert(words.begin() + 2, flag);
    return words;
  }

  [[nodiscard]] Result<std::string> run(const std::vector<std::string>& words) const {
    Result<std::string> output = run_helper(words, env_);
    if (!output && output.error().code == ErrorCode::kNotFound)
      output.error().hint = "images need skopeo, umoci and bubblewrap";
    return output;
  }

  [[nodiscard]] Result<std::string> resolve() const {
    if (name_.contains('@')) return name_.substr(name_.find('@') + 1);
    const std::string noted = os::read_file(note()).value_or("");
    std::string last = noted.substr(0, noted.find(' '));
    const bool has_last = last.starts_with(kImagePrefix) && os::exists(folder_ + "/" + last);
    if (has_last && noted.ends_with(" " + attempt())) return last;

    const Result<std::string> manifest =
        run(lenient_if_local({"skopeo", "inspect", "--raw", "docker://" + name_}, "--tls-verify=false"));
    if (manifest) return std::string(kImagePrefix) + net::sha256(*manifest);
    if (!has_last) return std::unexpected(manifest.error());
    std::ignore = os::write_all(STDERR_FILENO, fmt::format("muster: using this node's copy of {}, since {}\n",
                                                           name_, manifest.error().message));
    return last;
  }

  // Requires: the lock.
  [[nodiscard]] Result<> pull(const std::string& digest, const std::string& place) const {
    clear_away_unused();
    const std::string draft = folder_ + "/draft";
    remove_own_tree(draft);
    MUSTER_TRY(os::make_folders(draft, 0700));
    Result<> pulled = unpack_in(draft, digest);
    remove_own_tree(pulled ? draft + "/layout" : draft);
    MUSTER_TRY(pulled);
    // Or a loss of power could leave an image that looks whole.
    if (const Result<os::Fd> folder = os::open_file(draft, O_RDONLY)) ::syncfs(folder->get());
    if (std::rename(draft.c_str(), place.c_str()) != 0) return os::cannot("make", place);
    return {};
  }

  [[nodiscard]] Result<> unpack_in(const std::string& draft, const std::string& digest) const {
    const std::string repository = name_.substr(0, name_.contains('@') ? name_.find('@') : name_.rfind(':'));
    const std::string layout = draft + "/layout:image";
    MUSTER_TRY(run(lenient_if_local({"skopeo", "copy", "--quiet", "--remove-signatures",
                                     fmt::format("docker://{}@{}", repository, digest), "oci:" + layout},
                                    "--src-tls-verify=false")));
    const Result<std::string> config = run({"skopeo", "inspect", "--config", "oci:" + layout});
    MUSTER_TRY(config);
    MUSTER_TRY(os::replace_private_file(draft + "/config.json", *config));
    MUSTER_TRY(run({"umoci", "raw", "unpack", "--rootless", "--image", layout, draft + "/root"}));
    ::chmod((draft + "/root").c_str(), 0755);  // Mount points are made in it.
    add_user(draft + "/root");
    return {};
  }

  // Many programs fail for a user without a name.
  void add_user(const std::string& root) const {
    const User& user = launch_.user;
    const os::Fd etc(::open((root + "/etc").c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!etc) return;
    const os::Fd users(::openat(etc.get(), "passwd",
                                O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0644));
    std::ignore = os::write_all(
        users.get(), fmt::format("\n{}:x:{}:{}::{}:/bin/sh\n", user.name, std::to_underlying(user.uid),
                                 std::to_underlying(user.gid), env_.at("HOME")));
  }

  void clear_away_unused() const {
    const std::string doomed = folder_ + "/doomed";
    for (const std::string& name : os::list_folder(folder_)) {
      if (!name.starts_with(kImagePrefix)) continue;
      const std::string place = folder_ + "/" + name;
      const Result<os::Fd> folder = os::open_file(place, O_RDONLY | O_DIRECTORY);
      struct stat about{};
      if (!folder || ::fstat(folder->get(), &about) != 0 ||
          Instant{1s * about.st_mtime} + launch_.containers.keep_images > os::now() ||
          ::flock(folder->get(), LOCK_EX | LOCK_NB) != 0)
        continue;
      remove_own_tree(doomed);
      std::ignore = std::rename(place.c_str(), doomed.c_str());
    }
    remove_own_tree(doomed);
  }

  const protocol::Launch& launch_;
  std::string folder_;
  std::string name_;
  Environment env_;
};

Result<Image> open_image(const std::string& place) {
  Result<os::Fd> folder = os::open_file(place, O_RDONLY | O_DIRECTORY);
  MUSTER_TRY(folder);
  ::flock(folder->get(), LOCK_SH);
  ::futimens(folder->get(), nullptr);
  const Result<std::string> text = os::read_file(place + "/config.json");
  MUSTER_TRY(text);
  const Result<format::Value> document = format::parse_json(*text);
  MUSTER_TRY(document);

  Image image{.root = place + "/root", .in_use = std::move(*folder)};
  const format::Value* config = document->find("config");
  if (config == nullptr) return image;
  if (const format::Value* workdir = config->find("WorkingDir")) image.workdir = workdir->text;
  const format::Value* env = config->find("Env");
  for (const format::Value& line : env == nullptr ? std::span<const format::Value>() : env->items) {
    if (const std::size_t equals = line.text.find('='); equals != std::string::npos && equals > 0)
      image.env[line.text.substr(0, equals)] = line.text.substr(equals + 1);
  }
  return image;
}

}  // namespace

Result<Image> obtain_image(const protocol::Launch& launch, Environment env) {
  const std::string& name = launch.container.image;
  if (name.starts_with('/'))
    return fail(ErrorCode::kInvalid,
                fmt::format("the image {} is a file, and this site runs only those of registries", name),
                "an administrator can name Apptainer or Enroot as `containers.runtime`");
  if (launch.provisions.images.empty())
    return fail(ErrorCode::kSystem, "this node has no cache for images", "its agent's log says why");
  const Result<std::string> place = Cache(launch, std::move(env)).find_or_pull();
  if (!place)
    return fail(place.error().code, fmt::format("cannot get the image {}: {}", name, place.error().message),
                place.error().hint);
  return open_image(*place);
}

}  // namespace muster::agent
