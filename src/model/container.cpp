#include "model/container.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "model/limits.h"
#include "model/text.h"

namespace muster {
namespace {

bool is_plain_path(std::string_view path) {
  return path.starts_with('/') && path.size() <= limits::kPathBytes && !path.contains('\0');
}

bool has_only(std::string_view text, std::string_view marks) {
  return !text.empty() && std::isalnum(static_cast<unsigned char>(text.front())) != 0 &&
         std::ranges::all_of(text, [&](unsigned char letter) {
           return std::isalnum(letter) != 0 || marks.contains(static_cast<char>(letter));
         });
}

// Cuts what comes before the first `mark` off the text.
std::string_view take_until(std::string_view& text, char mark) {
  const std::string_view front = text.substr(0, text.find(mark));
  text.remove_prefix(std::min(front.size() + 1, text.size()));
  return front;
}

// As Docker has it, the first part is a host only if it looks like one.
std::string_view take_registry(std::string_view& text) {
  if (text.contains('#')) {
    const std::string_view host = take_until(text, '#');
    return host.substr(host.find('@') +
                       1);  // Enroot's user name picks a credential, as skopeo does by itself.
  }
  const std::string_view first = text.substr(0, text.find('/'));
  const bool is_host = first.find_first_of(".:") != std::string_view::npos || first == "localhost";
  return is_host && first != text ? take_until(text, '/') : "docker.io";
}

bool matches(std::string_view pattern, std::string_view text) {
  if (!pattern.contains('*')) return pattern == text;
  const std::string_view head = take_until(pattern, '*');
  if (!text.starts_with(head)) return false;
  text.remove_prefix(head.size());
  while (pattern.contains('*')) {
    const std::string_view part = take_until(pattern, '*');
    const std::size_t at = text.find(part);
    if (at == std::string_view::npos) return false;
    text.remove_prefix(at + part.size());
  }
  return text.ends_with(pattern);
}

}  // namespace

Result<Mount> parse_mount(std::string_view text) {
  std::string_view rest = text;
  Mount mount{.source = std::string(take_until(rest, ':'))};
  mount.target = rest.starts_with('/') ? std::string(take_until(rest, ':')) : mount.source;
  bool is_understood = is_plain_path(mount.source) && is_plain_path(mount.target);
  while (!rest.empty()) {
    // Pyxis joins flags with +. Each mount is recursive and private as it is.
    const std::string_view flag = take_until(rest, '+');
    mount.read_only |= flag == "ro";
    is_understood &= flag == "ro" || flag == "rw" || flag == "rbind" || flag == "rprivate";
  }
  if (is_understood) return mount;
  return fail(ErrorCode::kInvalid, in_quotes(text) + " is not a mount",
              "write it with absolute paths, like /data, /data:/inside or /data:/inside:ro");
}

std::string to_text(const Mount& mount) {
  return fmt::format("{}:{}{}", mount.source, mount.target, mount.read_only ? ":ro" : "");
}

Result<std::string> full_image_name(std::string_view text) {
  const auto refusal = [text] {
    return fail(ErrorCode::kInvalid, in_quotes(text) + " is not the name of an image",
                "write it like ubuntu:24.04, registry.example.org/team/train:v2, or as an absolute path");
  };
  if (text.starts_with('/')) {
    if (!is_plain_path(text) || text.contains("/..")) return refusal();
    return std::string(text);
  }
  if (text.starts_with("docker://")) text.remove_prefix(text.find("//") + 2);
  const std::string_view registry = take_registry(text);
  const bool has_digest = text.contains('@');
  std::string_view named = take_until(text, '@');
  const std::string_view tag = named.contains(':') ? named.substr(named.find(':') + 1) : "latest";
  named = named.substr(0, named.find(':'));
  const bool is_lower_case =
      std::ranges::none_of(named, [](unsigned char letter) { return std::isupper(letter); });
  if (!has_only(registry, ".-:") || !has_only(named, "._-/") || !is_lower_case || named.contains("..") ||
      named.ends_with('/') || !has_only(tag, "._-") || (has_digest && !has_only(text, ":")))
    return refusal();
  if ((registry.find_first_of(".:") == std::string_view::npos && registry != "localhost") ||
      registry.ends_with(':'))
    return refusal();

  const bool is_official = registry == "docker.io" && !named.contains('/');
  std::string name = fmt::format("{}/{}{}{}{}", registry, is_official ? "library/" : "", named,
                                 has_digest ? '@' : ':', has_digest ? text : tag);
  if (name.size() > 2 * limits::kNameBytes) return refusal();
  return name;
}

bool matches_any(const std::vector<std::string>& patterns, std::string_view image) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) { return matches(pattern, image); });
}

Result<> validate(const Container& container) {
  if (container.image.empty()) {
    if (container.mounts.empty() && container.workdir.empty()) return {};
    return fail(ErrorCode::kInvalid,
                container.mounts.empty()
                    ? fmt::format("workdir {} is no folder that was shipped, and the job has no image",
                                  in_quotes(container.workdir))
                    : "mounts are for a container, and the job has no image",
                container.mounts.empty() ? "check that the folder exists, or name an image with --image"
                                         : "name one with --image");
  }
  MUSTER_TRY(full_image_name(container.image));
  if (container.mounts.size() > limits::kMounts)
    return fail(ErrorCode::kTooLarge, fmt::format("a container may have up to {} mounts", limits::kMounts));
  if (!is_plain_path("/" + container.workdir))
    return fail(ErrorCode::kInvalid, fmt::format("workdir {} is not a path", in_quotes(container.workdir)));
  return {};
}

}  // namespace muster
