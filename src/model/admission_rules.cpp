#include "model/admission_rules.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "model/text.h"

namespace muster {
namespace {

auto rules_for(const Policy& policy, const User& owner, const Queue& leaf) {
  return policy.config().security.admission.rules | std::views::filter([&](const AdmissionRule& rule) {
           return rule.applies_to.empty() || includes(rule.applies_to, owner, leaf);
         });
}

std::unexpected<Error> broken(const AdmissionRule& rule, std::string_view how) {
  return fail(ErrorCode::kForbidden, fmt::format("the site's rule '{}' {}", rule.name, how), rule.hint);
}

void fill_in(const JobDefaults& defaults, JobSpec& spec) {
  if (spec.project.empty()) spec.project = defaults.project;
  if (spec.container.image.empty()) spec.container.image = defaults.image;
  if (!spec.time) spec.time = defaults.time;
  if (!spec.max_idle) spec.max_idle = defaults.max_idle;
}

// With an image, `workdir` is a folder in that. Without, it is the submitter's, and has been shipped. Only
// now is it known whether the site has one.
void settle_workdir(JobSpec& spec) {
  if (spec.container.image.empty() && !spec.staging.code.empty()) spec.container.workdir.clear();
}

void add_mounts(const JobDefaults& defaults, Container& container) {
  for (const Mount& mount : container.image.empty() ? std::span<const Mount>() : defaults.mounts) {
    if (std::ranges::count(container.mounts, mount.target, &Mount::target) == 0)
      container.mounts.push_back(mount);
  }
}

// The field's name, if the job does not have it.
std::string_view lack_of(RequiredField field, const JobSpec& spec) {
  const auto unless = [](bool is_there, std::string_view name) { return is_there ? "" : name; };
  const auto in_each_group = [&](const auto& holds) { return std::ranges::all_of(spec.groups, holds); };
  switch (field) {
    case RequiredField::kName: return unless(!spec.name.empty(), "name");
    case RequiredField::kProject: return unless(!spec.project.empty(), "project");
    case RequiredField::kComment: return unless(!spec.comment.empty(), "comment");
    case RequiredField::kTime: return unless(spec.time.has_value(), "time");
    case RequiredField::kImage: return unless(!spec.container.image.empty(), "image");
    case RequiredField::kCheckpoint: return unless(spec.checkpoint.has_value(), "checkpoint");
    case RequiredField::kGpuType:
      return unless(in_each_group([](const TaskGroup& group) {
                      return !group.gpu_type.empty() || (group.gpus == MilliGpus{0} && !group.shares_a_gpu());
                    }),
                    "gpu_type");
    case RequiredField::kMemory:
      return unless(in_each_group([](const TaskGroup& group) { return group.memory.has_value(); }), "memory");
  }
  return "";
}

template <class T>
std::string text_of(const T& amount) {
  if constexpr (std::is_integral_v<T>) {
    return std::to_string(amount);
  } else {
    return to_text(amount);
  }
}

Result<> check_caps_of(const AdmissionRule& rule, const JobSpec& spec) {
  const auto at_most = [&](std::string_view field, const auto& asked, const auto& cap) -> Result<> {
    if (!cap || asked <= *cap) return {};
    return broken(
        rule, fmt::format("caps {} at {}, and the job asks for {}", field, text_of(*cap), text_of(asked)));
  };
  const JobCaps& caps = rule.caps;
  MilliGpus gpus;
  int nodes = 0;
  for (const TaskGroup& group : spec.groups) {
    // How much of a card a size is depends on the card.
    gpus = gpus + (group.gpu_memory || !group.mig.empty() ? kOneGpu : group.gpus);
    nodes += group.nodes.value_or(1);
    MUSTER_TRY(at_most("cpus", group.cpus.value_or(MilliCpus{}), caps.cpus));
    MUSTER_TRY(at_most("memory", group.memory.value_or(Bytes{}), caps.memory));
  }
  MUSTER_TRY(at_most("gpus", gpus, caps.gpus));
  MUSTER_TRY(at_most("nodes", nodes, caps.nodes));
  MUSTER_TRY(at_most("time", spec.time.value_or(0s), caps.time));
  MUSTER_TRY(at_most("array", spec.array ? spec.array->size() : 0, caps.array));
  return at_most("retries", spec.retries, caps.retries);
}

}  // namespace

Result<> apply_rules(const Policy& policy, JobSpec& spec, const User& owner, const Queue& leaf) {
  auto rules = rules_for(policy, owner, leaf);
  for (const AdmissionRule& rule : rules) fill_in(rule.defaults, spec);
  settle_workdir(spec);
  for (const AdmissionRule& rule : rules) add_mounts(rule.defaults, spec.container);
  std::string& image = spec.container.image;
  MUSTER_TRY(validate(spec.container));
  if (!image.empty()) image = full_image_name(image).value();

  std::optional<Duration> longest;
  for (const AdmissionRule& rule : rules) {
    for (const RequiredField field : rule.require) {
      if (const std::string_view lacking = lack_of(field, spec); !lacking.empty())
        return broken(rule, fmt::format("requires `{}`, which the job does not have", lacking));
    }
    if (!image.empty() && !rule.images.empty() && !matches_any(rule.images, image))
      return broken(rule,
                    fmt::format("does not allow the image {}, but only {}", image, listed(rule.images)));
    if (rule.caps.time) longest = std::min(longest.value_or(*rule.caps.time), *rule.caps.time);
  }
  // No limit would be above any cap. A shorter one of the queue's is filled in later.
  if (!spec.time && longest && usual_time_in(leaf).value_or(*longest) >= *longest) spec.time = longest;
  return {};
}

std::optional<Duration> usual_time_in(const Queue& leaf) {
  return leaf.rules.default_time ? leaf.rules.default_time : leaf.rules.max_time;
}

Result<> check_caps(const Policy& policy, const JobSpec& spec, const User& owner, const Queue& leaf) {
  for (const AdmissionRule& rule : rules_for(policy, owner, leaf)) MUSTER_TRY(check_caps_of(rule, spec));
  return {};
}

std::vector<ImagePatterns> allowed_images(const Policy& policy, const User& owner, const Queue& leaf) {
  std::vector<ImagePatterns> all;
  for (const AdmissionRule& rule : rules_for(policy, owner, leaf)) {
    if (!rule.images.empty()) all.push_back(rule.images);
  }
  return all;
}

}  // namespace muster
