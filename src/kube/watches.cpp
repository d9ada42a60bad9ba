#include "kube/watches.h"

#include <algorithm>

#include "os/log.h"

namespace muster::kube {
namespace {

constexpr const char* kVolcano = "/apis/scheduling.volcano.sh/v1beta1";

std::string space_in(const std::string& key) { return key.substr(0, key.find('/')); }

// Returns whether that is a change, as far as it can tell.
template <class Object>
bool put(std::map<std::string, Object>& objects, const std::string& key, Object object) {
  const auto [entry, is_new] = objects.try_emplace(key);
  if constexpr (std::equality_comparable<Object>) {
    if (!is_new && entry->second == object) return false;
  }
  entry->second = std::move(object);
  return true;
}

}  // namespace

template <class Object, class Read, class OnChange>
Reflector& Watches::follow(Reflector::Kind kind, std::map<std::string, Object>& objects, Read read,
                           OnChange on_change) {
  const auto changed = [this, on_change](const std::string& key) {
    on_change(key);
    scene_.wake();
  };
  return all_.emplace_back(
      loop_, scene_.api, std::move(kind),
      Reflector::Hooks{.on_object =
                           [&objects, read, changed](const std::string& key, Json object) {
                             if (put(objects, key, read(object))) changed(key);
                           },
                       .on_gone =
                           [&objects, changed](const std::string& key) {
                             objects.erase(key);
                             changed(key);
                           },
                       .on_state = scene_.wake});
}

Watches::Watches(net::Loop& loop, Scene& scene) : loop_(loop), scene_(scene) {
  Mirror& mirror = scene.mirror;
  Mirror::News& news = mirror.news;
  const auto storage = [&news](const std::string&) { news.storage = true; };
  follow_pods();
  nodes_ = &follow({.name = "nodes", .path = "/api/v1/nodes"}, mirror.nodes, read_node,
                   [&news](const std::string& name) { news.nodes.insert(name); });
  follow(
      {.name = "namespaces", .path = "/api/v1/namespaces"}, mirror.namespaces,
      [](Json space) { return space["metadata"]["labels"].labels(); },
      [&news](const std::string&) { news.namespaces = true; });
  follow({.name = "disruption budgets", .path = "/apis/policy/v1/poddisruptionbudgets"}, mirror.budgets,
         read_budget, [&news](const std::string& key) { news.budgets.insert(space_in(key)); });
  follow({.name = "claims", .path = "/api/v1/persistentvolumeclaims"}, mirror.claims, read_claim,
         [&news](const std::string& key) {
           news.claims.insert(key);
           news.storage = true;
         });
  follow({.name = "volumes", .path = "/api/v1/persistentvolumes"}, mirror.volumes, read_volume, storage);
  follow({.name = "storage classes", .path = "/apis/storage.k8s.io/v1/storageclasses"},
         mirror.storage_classes, read_storage_class, storage);
  follow_groups(Convention::kIndexedJob, {.name = "Jobs", .path = "/apis/batch/v1/jobs"}, read_batch_job);
  for (const auto& [convention, group] : {std::pair(Convention::kVolcano, kVolcano),
                                          {Convention::kCoscheduling, "/apis/scheduling.x-k8s.io/v1alpha1"},
                                          {Convention::kKai, "/apis/scheduling.run.ai/v2alpha2"}}) {
    follow_groups(convention,
                  {.name = GangName{.convention = convention, .name = "objects"}.title(),
                   .path = std::string(group) + "/podgroups",
                   .is_custom = true},
                  read_pod_group);
  }
}

void Watches::follow_pods() {
  pods_ = &all_.emplace_back(
      loop_, scene_.api, Reflector::Kind{.name = "pods", .path = "/api/v1/pods", .goes_by_uid = true},
      Reflector::Hooks{.on_object =
                           [this](const std::string&, Json pod) {
                             scene_.mirror.put_pod(
                                 read_pod(pod, scene_.host.cluster().config().kubernetes.scheduler_names));
                             scene_.wake();
                           },
                       .on_gone =
                           [this](const std::string& uid) {
                             scene_.mirror.drop_pod(
                                 uid, /*is_wanted=*/scene_.roster.membership_of(uid) != nullptr);
                             scene_.wake();
                           },
                       .on_state = scene_.wake});
}

void Watches::follow_groups(Convention convention, Reflector::Kind kind, GroupInfo (*read)(Json)) {
  const auto key_for = [convention](const std::string& key) {
    return gang_key(space_in(key), GangName{.convention = convention, .name = name_in(key)}.title());
  };
  const auto changed = [this](const std::string& gang) {
    scene_.mirror.news.groups.insert(gang);
    scene_.wake();
  };
  const auto on_object = [=, this](const std::string& key, Json object) {
    GroupInfo group = read(object);
    if (convention == Convention::kVolcano && group.is_new) let_in(key);
    // Its progress makes no difference to what each pod asks for.
    if (GroupInfo* known = find_in(scene_.mirror.groups, key_for(key));
        known != nullptr && std::exchange(known->succeeded, group.succeeded) != group.succeeded) {
      scene_.mirror.news.gangs.insert(key_for(key));
      scene_.wake();
    }
    if (put(scene_.mirror.groups, key_for(key), std::move(group))) changed(key_for(key));
  };
  const auto on_gone = [=, this](const std::string& key) {
    scene_.mirror.groups.erase(key_for(key));
    changed(key_for(key));
  };
  of_groups_[convention] = &all_.emplace_back(
      loop_, scene_.api, std::move(kind),
      Reflector::Hooks{.on_object = on_object, .on_gone = on_gone, .on_state = scene_.wake});
}

// Kubeflow makes a gang's pods only once Volcano has let its PodGroup in. Where muster has that name, it
// does.
void Watches::let_in(const std::string& key) {
  if (std::ranges::count(scene_.host.cluster().config().kubernetes.scheduler_names, "volcano") == 0) return;
  const Request patch{.method = "PATCH",
                      .path = path_of(space_in(key), "podgroups", name_in(key), kVolcano),
                      .body = R"({"status":{"phase":"Inqueue"}})",
                      .content_type = kMergePatch};
  const auto check = [this, key](const Answer& answer) {
    if (answer.is_ok() || answer.status == 404) return;
    os::warn("cannot let the PodGroup {} in: {}", key, answer.why());
    if (answer.is_passing()) of_groups_.at(Convention::kVolcano)->start_over();
  };
  // Its status is a resource of its own only in later versions of Volcano.
  Request of_status = patch;
  of_status.path += "/status";
  scene_.api.send(std::move(of_status), [this, patch, check](const Answer& answer) {
    answer.status == 404 ? scene_.api.send(patch, check) : check(answer);
  });
}

void Watches::hurry(Convention convention) {
  if (of_groups_.contains(convention)) of_groups_.at(convention)->hurry();
}

// Without pods or nodes nothing can be done. Any other kind holds all up only until it has first answered.
bool Watches::holds_up(const Reflector& kind) const {
  const bool is_needed = &kind == pods_ || &kind == nodes_;
  return is_needed ? kind.state() != Reflector::State::kCurrent : !kind.has_answered();
}

bool Watches::are_current() const {
  return std::ranges::none_of(all_, [this](const Reflector& kind) { return holds_up(kind); });
}

std::string Watches::trouble() const {
  const auto found = std::ranges::find_if(
      all_, [this](const Reflector& kind) { return holds_up(kind) && !kind.trouble().empty(); });
  return found == all_.end() ? "" : found->trouble();
}

}  // namespace muster::kube
