#pragma once

#include <cstddef>
#include <cstdint>

#include "model/resources.h"
#include "model/time.h"

// Bounds on input, far above real use. docs/limits.md states them.
namespace muster::limits {

inline constexpr std::size_t kRequestBytes = std::size_t{8} << 20;
inline constexpr std::size_t kFileBytes = std::size_t{8} << 20;
inline constexpr std::size_t kScriptBytes = std::size_t{4} << 20;
inline constexpr std::size_t kCommandAndEnvBytes = std::size_t{1} << 20;
inline constexpr std::size_t kNameBytes = 256;
inline constexpr std::size_t kNoteBytes = 4096;
inline constexpr std::size_t kPathBytes = 4095;
inline constexpr std::size_t kNesting = 32;
inline constexpr std::size_t kDocumentValues = 1'000'000;

inline constexpr std::int64_t kArrayElements = 1'000'000;
inline constexpr std::int64_t kArrayIndex = 1'000'000'000;
inline constexpr std::size_t kArrayRanges = 10'000;
inline constexpr std::size_t kDependencies = 10'000;
inline constexpr std::size_t kGroups = 16;
inline constexpr std::size_t kKindsOfPods = 128;
inline constexpr std::size_t kLiveSteps = 4096;
inline constexpr int kStepTasks = 1'000'000;
inline constexpr int kStepTasksPerNode = 4096;
inline constexpr std::size_t kListedJobs = 2'000'000;
inline constexpr int kRetries = 1000;
inline constexpr int kPage = 5000;
inline constexpr int kPriority = 1'000'000;
inline constexpr int kPodPriority = 2'100'000'000;
inline constexpr std::size_t kQueues = 10'000;
inline constexpr std::size_t kNodeSets = 64;
inline constexpr std::size_t kPools = 64;
inline constexpr std::size_t kPeers = 32;
inline constexpr std::size_t kUndeliveredJobs = 100;  // Of one user, to peers.
inline constexpr std::size_t kBookings = 64;
inline constexpr std::size_t kBudgets = 20'000;
inline constexpr double kPrice = 1e9;
inline constexpr double kBudget = 1e15;
inline constexpr std::size_t kUsageRows = 100'000;
inline constexpr std::size_t kChecks = 64;
inline constexpr std::size_t kAlertReceivers = 16;
inline constexpr std::size_t kMounts = 64;
inline constexpr std::size_t kTransfers = 32;
inline constexpr int kPorts = 16;
inline constexpr std::int64_t kCodeOfAUser = std::int64_t{2} << 30;
inline constexpr std::size_t kCachedInputs = 1000;  // That a node tells of.
inline constexpr int kReplicas = 1000;
inline constexpr std::size_t kServicesOfAUser = 100;
inline constexpr std::size_t kSchedulesOfAUser = 100;
inline constexpr std::size_t kPipelineJobs = 2000;
inline constexpr std::size_t kPipelineEdges = 100'000;
inline constexpr std::size_t kJobSecrets = 32;
inline constexpr std::size_t kSecretBytes = std::size_t{64} << 10;
inline constexpr std::size_t kSecretsOfAnOwner = 256;
inline constexpr std::size_t kTokensOfAUser = 1000;
inline constexpr std::int64_t kLargeRequestsOfAPeer = 16;
inline constexpr std::int64_t kLargeRequests = 128;
inline constexpr std::size_t kNodeResources = 8;
inline constexpr std::size_t kResourceSlots = 12;  // For those, and for what pods ask for.
inline constexpr std::size_t kConditions = 64;
inline constexpr std::size_t kLevels = 16;
inline constexpr std::size_t kTopologyNames = 2'000'000;
inline constexpr int kReservationDepth = 1000;
inline constexpr std::size_t kTraceBytes = std::size_t{1} << 30;
inline constexpr std::size_t kScenarioBytes = std::size_t{256} << 20;
inline constexpr std::size_t kScenarioValues = 30'000'000;
inline constexpr Bytes kKeptOutput = kGibibyte * 16;

inline constexpr int kNodes = 100'000;
inline constexpr Gpus kJobGpus{1'000'000};
inline constexpr MilliCpus kNodeCpus = kOneCpu * 100'000;
inline constexpr Bytes kSize = kGibibyte * 1024 * 1024;
inline constexpr Duration kForecastAhead = 24h * 31;
inline constexpr Duration kDuration = 24h * 3650;

}  // namespace muster::limits
