#include "slurm/containers.h"

#include <fmt/core.h>

#include "os/files.h"
#include "os/process.h"

namespace muster::slurm {
namespace {

// Pyxis takes a path for one only if it begins with a slash or a dot.
std::string from_here(const std::string& path) {
  if (!path.starts_with('.')) return path;
  const std::size_t end = std::min(path.find(':'), path.size());
  return os::absolute_path(path.substr(0, end)).value_or("") + path.substr(end);
}

}  // namespace

Result<Container> container_in(const Given& given) {
  if (!given.has("container-image")) {
    for (const char* option : {"container-name", "container-mounts", "container-workdir", "container-env"}) {
      if (!given.has(option)) continue;
      return fail(
          ErrorCode::kInvalid,
          fmt::format("muster keeps no container between steps, so --{} needs --container-image", option),
          "an image that the node has is not pulled again");
    }
    return Container{};
  }
  // As in Pyxis, it starts where the image says.
  Container container{.workdir = given.has("container-workdir") ? given.text("container-workdir") : ".",
                      .keep_env = given.list("container-env")};
  MUSTER_TRY(given.read("container-image", container.image,
                        [](const std::string& text) { return full_image_name(from_here(text)); }));
  std::vector<std::string> mounts = given.list("container-mounts");
  if (given.has("container-mount-home")) mounts.insert(mounts.begin(), os::variable("HOME"));
  for (const std::string& text : mounts) {
    Result<Mount> mount = parse_mount(from_here(text));
    if (!mount) return Given::blame("container-mounts", mount.error());
    container.mounts.push_back(std::move(*mount));
  }
  MUSTER_TRY(validate(container));
  return container;
}

}  // namespace muster::slurm
