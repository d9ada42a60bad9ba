#include "agent/container.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <link.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "agent/image_cache.h"
#include "format/units.h"
#include "format/value.h"
#include "model/text.h"
#include "os/files.h"
#include "os/process.h"
#include "os/users.h"

namespace muster::agent {
namespace {

constexpr int kImageInUseFd = 197;

// What we bring into an image is under /.muster. Our programs run there on the node's own C library.
constexpr const char* kOnNodesLibraries = "/.muster/lib/ld.so --library-path /.muster/lib";

class Layout {
 public:
  void add(std::initializer_list<std::string> more) { words_.insert(words_.end(), more); }
  void bind(const Mount& mount) {
    add({mount.read_only ? "--ro-bind" : "--dev-bind", mount.source, mount.target});
  }
  void bind_if_there(const std::string& source, const std::string& target, bool read_only = true) {
    if (os::exists(source)) bind({.source = source, .target = target, .read_only = read_only});
  }
  [[nodiscard]] const std::vector<std::string>& words() const { return words_; }

 private:
  std::vector<std::string> words_{"bwrap"};
};

std::string variable_in(const Environment& env, const std::string& name) {
  const auto found = env.find(name);
  return found == env.end() ? "" : found->second;
}

// The job's directory, and what else muster has told it of, each in its own place. Then the job's own.
std::vector<Mount> mounts_of(const protocol::Launch& launch, const Environment& env) {
  std::vector<Mount> mounts;
  const auto add = [&](const std::string& path, bool read_only) {
    if (path.starts_with('/') && path != "/" && os::exists(path))
      mounts.push_back({.source = path, .target = path, .read_only = read_only});
  };
  if (const std::string server = variable_in(env, "MUSTER_SERVER"); server.starts_with("unix:"))
    add(os::parent_of(server.substr(server.find(':') + 1)), true);
  add(variable_in(env, "PWD"), false);
  add(variable_in(env, "MUSTER_CHECKPOINT_DIR"), false);
  add(variable_in(env, "MUSTER_SECRETS_DIR"), true);
  for (const auto& [name, path] : env) {
    if (name.starts_with("MUSTER_INPUT_") || name.starts_with("MUSTER_OUTPUT_"))
      add(path, name.starts_with("MUSTER_INPUT_"));
  }
  mounts.insert(mounts.end(), launch.container.mounts.begin(), launch.container.mounts.end());
  return mounts;
}

void bring_own_programs(Layout& layout, const std::string& cache) {
  const auto bring_library = [](dl_phdr_info* library, std::size_t, void* into) {
    const std::string path = library->dlpi_name;
    const std::string name =
        library->dlpi_addr == ::getauxval(AT_BASE) ? "ld.so" : path.substr(path.rfind('/') + 1);
    if (path.starts_with('/')) static_cast<Layout*>(into)->bind_if_there(path, "/.muster/lib/" + name);
    return 0;
  };
  ::dl_iterate_phdr(bring_library, &layout);
  layout.bind_if_there(os::find_program("cat"), "/.muster/lib/cat");

  const std::string muster = os::own_program().value_or("");
  const std::string starter = cache + "/muster";
  if (::access(muster.c_str(), X_OK) != 0) return;
  if (const Result<os::Fd> file = os::open_file(starter, O_WRONLY | O_CREAT | O_EXCL, 0700))
    std::ignore = os::write_all(
        file->get(), fmt::format("#!/bin/sh\nexec {} /.muster/lib/muster \"$@\"\n", kOnNodesLibraries));
  layout.bind_if_there(muster, "/.muster/lib/muster");
  layout.bind_if_there(starter, "/.muster/bin/muster");
}

// They must be of the version of the node's kernel module, so no image can have them.
void bring_driver(Layout& layout, const std::string& folder) {
  if (folder.empty()) return;
  constexpr std::array<std::string_view, 5> kLibraries{"libcuda.so", "libcudadebugger.so", "libnvidia-",
                                                       "libnvcuvid.so", "libnvoptix.so"};
  for (const std::string& name : os::list_folder(folder)) {
    if (std::ranges::any_of(kLibraries, [&](std::string_view start) { return name.starts_with(start); }))
      layout.bind_if_there(fmt::format("{}/{}", folder, name), "/.muster/driver/" + name);
  }
  layout.bind_if_there(os::find_program("nvidia-smi"), "/.muster/bin/nvidia-smi");
}

Layout layout_for(const protocol::Launch& launch, const Image& image, const Environment& env) {
  Layout layout;
  layout.add({"--bind", image.root, "/", "--tmpfs", "/.muster"});
  // All of /dev, with /dev/shm, InfiniBand and IMEX: the cgroup says which GPUs open.
  for (const char* shared : {"/dev", "/proc", "/sys", "/tmp"}) layout.bind_if_there(shared, shared, false);
  for (const char* file : {"/etc/hosts", "/etc/resolv.conf"}) layout.bind_if_there(file, file);
  // For the caches that programs keep there.
  if (const std::string home = variable_in(env, "HOME");
      home.starts_with('/') && !home.starts_with("/tmp") && os::list_folder(image.root + home).empty())
    layout.add({"--tmpfs", home});
  bring_own_programs(layout, launch.provisions.images);
  bring_driver(layout, launch.provisions.driver);
  for (const Mount& mount : mounts_of(launch, env)) layout.bind(mount);
  layout.add({"--remount-ro", "/", "--chdir", "/", "--info-fd", "3", "--"});
  for (const std::string_view word : format::split(kOnNodesLibraries, ' ')) layout.add({std::string(word)});
  layout.add({"/.muster/lib/cat"});
  return layout;
}

Result<> join_namespaces_of(const std::string& pid) {
  const Result<os::Fd> users = os::open_file(fmt::format("/proc/{}/ns/user", pid), O_RDONLY);
  MUSTER_TRY(users);
  const Result<os::Fd> mounts = os::open_file(fmt::format("/proc/{}/ns/mnt", pid), O_RDONLY);
  MUSTER_TRY(mounts);
  // The rights that this gives inside are gone again at exec.
  if ((!os::is_root() && ::setns(users->get(), CLONE_NEWUSER) != 0) ||
      ::setns(mounts->get(), CLONE_NEWNS) != 0 || ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
    return os::cannot("enter the container");
  return {};
}

// The placeholder is cat. When it echoes, all is in place.
Result<> build_and_join(const Layout& layout) {
  const std::string bwrap = os::find_program("bwrap");
  if (bwrap.empty())
    return fail(ErrorCode::kNotFound, "this node has no bwrap", "images need skopeo, umoci and bubblewrap");
  const Result<os::Fd> info = os::memory_file("");
  MUSTER_TRY(info);
  const Result<os::Fd> errors = os::memory_file("");
  MUSTER_TRY(errors);
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return os::cannot("make a socket");
  os::Fd ours(ends[0]);
  os::Fd theirs(ends[1]);
  char echo = '.';
  ::send(ours.get(), &echo, 1, MSG_NOSIGNAL);
  const Result<os::Child> child = os::spawn({.program = bwrap,
                                             .arguments = layout.words(),
                                             .pass_as_3 = info->get(),
                                             .input = theirs.get(),
                                             .output = theirs.get(),
                                             .errors = errors->get()});
  MUSTER_TRY(child);
  theirs = {};

  const bool is_ready = ::recv(ours.get(), &echo, 1, 0) == 1;
  const format::Value about =
      format::parse_json(os::read_at(*info, 0, limits::kNoteBytes).value_or("")).value_or(format::Value{});
  const format::Value* pid = about.find("child-pid");
  Result<> joined =
      is_ready && pid != nullptr
          ? join_namespaces_of(pid->text)
          : fail(ErrorCode::kSystem,
                 fmt::format("cannot set up the container: {}",
                             format::trimmed(os::read_at(*errors, 0, limits::kNoteBytes).value_or(""))));
  ours = {};
  os::reap(child->pid);
  return joined;
}

// The submitter's PATH and the like would make no sense there. What describes the job holds anywhere.
void fit_environment(const protocol::Launch& launch, Environment image_env, Environment& env) {
  constexpr std::array<std::string_view, 7> kOfTheJob{
      "MUSTER_", "SLURM_", "MASTER_", "PET_", "PMIX_", "CUDA_VISIBLE_DEVICES", "CUDA_MPS_"};
  image_env.emplace("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
  for (auto& [name, value] : image_env) {
    const std::string_view variable = name;
    const bool is_kept = name == "HOME" || launch.secret_env.contains(name) ||
                         std::ranges::count(launch.container.keep_env, name) > 0 ||
                         std::ranges::any_of(kOfTheJob, [variable](std::string_view start) {
                           return variable.starts_with(start);
                         });
    if (!is_kept || !env.contains(name)) env[name] = std::move(value);
  }
  env["PATH"] += ":/.muster/bin";
  if (launch.provisions.driver.empty()) return;
  std::string& libraries = env["LD_LIBRARY_PATH"];
  libraries = libraries.empty() ? "/.muster/driver" : "/.muster/driver:" + libraries;
}

void hand_to_runtime(const protocol::Launch& launch, Environment& env, std::vector<std::string>& words) {
  std::vector<std::string> mounts;
  for (const Mount& mount : mounts_of(launch, env)) mounts.push_back(to_text(mount));
  env["MUSTER_IMAGE"] = full_image_name(launch.container.image).value();
  env["MUSTER_MOUNTS"] = joined(mounts, ",");
  env["MUSTER_WORKDIR"] = launch.container.workdir.empty() ? env["PWD"] : launch.container.workdir;
  const std::vector<std::string>& runtime = launch.containers.runtime.words;
  words.insert(words.begin(), runtime.begin(), runtime.end());
}

}  // namespace

Result<> enter_container(const protocol::Launch& launch, Environment& env, std::vector<std::string>& words) {
  if (!launch.containers.runtime.words.empty()) {
    hand_to_runtime(launch, env, words);
    return {};
  }
  for (const Mount& mount : launch.container.mounts) {
    if (::access(mount.source.c_str(), F_OK) != 0) return os::cannot("mount", mount.source);
  }
  const Result<Image> image = obtain_image(launch, env);
  MUSTER_TRY(image);
  ::dup2(image->in_use.get(), kImageInUseFd);
  MUSTER_TRY(build_and_join(layout_for(launch, *image, env)));
  fit_environment(launch, image->env, env);

  const std::string& workdir = launch.container.workdir;
  if (!workdir.empty() && !workdir.starts_with('/')) std::ignore = ::chdir(image->workdir.c_str());
  const std::string directory = workdir.empty() ? env["PWD"] : workdir;
  if (::chdir(directory.c_str()) != 0) return os::cannot("enter the container's directory", directory);
  if (!workdir.empty()) env["PWD"] = os::working_directory().value_or("/");
  return {};
}

}  // namespace muster::agent
