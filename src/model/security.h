#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/job_spec.h"
#include "model/time.h"

// Who may do what at a site, and how its tenants are kept apart.
namespace muster {

// Each may do all that those before it may.
enum class Role : std::uint8_t { kNone, kViewer, kUser, kQueueManager, kOperator, kAdmin };

// A group of the identity provider's is named so, since no Unix group can be.
inline constexpr std::string_view kSsoGroupPrefix = "sso:";

struct Audience {
  std::vector<std::string> users;
  std::vector<std::string> groups;
  std::vector<std::string> queues;  // With all beneath them.

  [[nodiscard]] bool empty() const { return users.empty() && groups.empty() && queues.empty(); }
};

struct Grant {
  Role role = Role::kUser;
  std::vector<std::string> users;
  std::vector<std::string> groups;
  std::string queue;                // With all beneath it. If empty, the cluster.
  std::optional<int> max_priority;  // If that is above the queue's.
};

// What a token is good for, whatever its user may do.
struct Scope {
  Role most = Role::kAdmin;
  std::string queue;
};

// Under which Unix account someone who has signed in works.
struct AccountRule {
  std::string user;  // As the provider names them,
  std::string group;
  std::string account;
};

struct Sso {
  std::string issuer;
  std::string client_id;
  std::string audience;  // That a token may have instead of that.
  std::vector<std::string> scopes{"openid", "profile"};
  std::string user_claim = "preferred_username";
  std::string groups_claim = "groups";
  std::vector<AccountRule> accounts;  // The first that matches counts,
  bool same_name = false;             // and then the account with the user's name.
  int min_uid = 1000;
  Duration session = 12h;
};

enum class RequiredField : std::uint8_t {
  kName,
  kProject,
  kComment,
  kTime,
  kImage,
  kCheckpoint,
  kGpuType,
  kMemory
};

struct JobDefaults {
  std::string project;
  std::string image;
  std::vector<Mount> mounts;  // Besides the job's own, if it has an image.
  std::optional<Duration> time;
  std::optional<Duration> max_idle;
};

struct JobCaps {
  std::optional<MilliGpus> gpus;
  std::optional<int> nodes;
  std::optional<MilliCpus> cpus;
  std::optional<Bytes> memory;
  std::optional<Duration> time;
  std::optional<std::int64_t> array;
  std::optional<int> retries;
};

using ImagePatterns = std::vector<std::string>;  // With * for any text.

struct AdmissionRule {
  std::string name;
  Audience applies_to;  // If empty, all jobs.
  JobDefaults defaults;
  std::vector<RequiredField> require;
  ImagePatterns images;  // If empty, any.
  JobCaps caps;
  std::string hint;
};

enum class Verdict : std::uint8_t { kDeny, kAllow };

struct PolicyEngine {
  std::string url;
  std::string token;
  Duration timeout = 5s;
  Verdict on_failure = Verdict::kDeny;
};

struct Admission {
  std::vector<AdmissionRule> rules;
  std::optional<PolicyEngine> webhook;
};

struct SecretSources {
  std::string key_file;  // If empty, one in the state folder.
  Command command;       // For those that the store does not have.
  Duration timeout = 10s;
};

struct Isolation {
  std::optional<bool> devices;                // Unless it says no, a job can open only its own GPUs.
  std::optional<std::int64_t> max_processes;  // If absent, half of what the node's kernel allows.
  bool private_tmp = false;
};

struct ContainerRules {
  Command runtime;    // If empty, muster's own.
  std::string cache;  // If empty, in the agent's state folder.
  Duration keep_images = 24h * 14;
};

struct TlsFiles {
  std::string certificate;
  std::string key;
};

struct Security {
  std::vector<Grant> roles;
  Role default_role = Role::kUser;
  bool private_jobs = false;
  std::optional<Sso> sso;
  std::optional<Duration> max_token_lifetime;
  Duration join_token_lifetime = 24h;
  std::optional<TlsFiles> tls;
  int request_rate = 1000;  // A second, for each user.
  Admission admission;
  SecretSources secrets;
  Isolation isolation;
  ContainerRules containers;
  Duration keep_audit = 24h * 400;
};

}  // namespace muster
