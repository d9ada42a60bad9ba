#pragma once

#include <string_view>

#include "format/codec.h"
#include "model/booking.h"
#include "model/config.h"
#include "model/job.h"
#include "model/learned.h"
#include "model/node.h"
#include "model/queue_status.h"
#include "model/stranded.h"

// The model's own types, as they are typed, stored and sent between muster's processes.
// Released names are kept for good: programs and stores depend on them.
namespace muster::format {

[[nodiscard]] Names names_of(Tag<ErrorCode>);
[[nodiscard]] Names names_of(Tag<JobState>);
[[nodiscard]] Names names_of(Tag<Outcome>);
[[nodiscard]] Names names_of(Tag<Ending>);
[[nodiscard]] Names names_of(Tag<ReasonCode>);
[[nodiscard]] Names names_of(Tag<OutputStream>);

[[nodiscard]] Names names_of(Tag<Claim>);
[[nodiscard]] Names names_of(Tag<Order>);
[[nodiscard]] Names names_of(Tag<ShareLimit>);
[[nodiscard]] Names names_of(Tag<Milestone>);
[[nodiscard]] Names names_of(Tag<ReasonDetail>);
[[nodiscard]] Names names_of(Tag<SignalTarget>);
[[nodiscard]] Names names_of(Tag<RunsOn>);
[[nodiscard]] Names names_of(Tag<Dialect>);
[[nodiscard]] Names names_of(Tag<OnStall>);
[[nodiscard]] Names names_of(Tag<EndsJob>);

// policy_records.cpp
[[nodiscard]] const Record& record_of(Tag<UserLimit>);
[[nodiscard]] const Record& record_of(Tag<Audience>);
[[nodiscard]] const Record& record_of(Tag<QueueConfig>);
[[nodiscard]] const Record& record_of(Tag<NodeSet>);
[[nodiscard]] const Record& record_of(Tag<QueueStatus>);
[[nodiscard]] const Record& record_of(Tag<Booking>);
[[nodiscard]] const Record& record_of(Tag<BookingRequest>);
[[nodiscard]] const Record& record_of(Tag<PastUsage>);
[[nodiscard]] const Record& record_of(Tag<RunHistory>);
[[nodiscard]] const Record& record_of(Tag<SlurmWords>);

// budget_records.cpp
[[nodiscard]] Names names_of(Tag<Term>);
[[nodiscard]] Names names_of(Tag<WhenSpent>);
[[nodiscard]] Names names_of(Tag<BudgetState>);
[[nodiscard]] const Record& record_of(Tag<Prices>);
[[nodiscard]] const Record& record_of(Tag<Budget>);
[[nodiscard]] const Record& record_of(Tag<BudgetStatus>);
[[nodiscard]] const Record& record_of(Tag<Spending>);

// job_spec_records.cpp
[[nodiscard]] const Record& record_of(Tag<JobChange>);
[[nodiscard]] const Record& record_of(Tag<Advice>);
[[nodiscard]] const Record& record_of(Tag<TaskGroup>);
[[nodiscard]] const Record& record_of(Tag<JobSpec>);
[[nodiscard]] const Record& record_of(Tag<Staging>);
[[nodiscard]] const Record& record_of(Tag<StagingRules>);

// job_records.cpp. A job is written without its spec, which is stored once.
[[nodiscard]] const Record& record_of(Tag<Error>);
[[nodiscard]] const Record& record_of(Tag<User>);
[[nodiscard]] const Record& record_of(Tag<TaskId>);
[[nodiscard]] const Record& record_of(Tag<TaskEnd>);
[[nodiscard]] const Record& record_of(Tag<Reason>);
[[nodiscard]] const Record& record_of(Tag<Displacement>);
[[nodiscard]] const Record& record_of(Tag<Extent>);
[[nodiscard]] const Record& record_of(Tag<Stall>);
[[nodiscard]] const Record& record_of(Tag<Job>);

// pod_records.cpp
[[nodiscard]] const Record& record_of(Tag<PodRules>);
[[nodiscard]] const Record& record_of(Tag<Pods>);
[[nodiscard]] const Record& record_of(Tag<KubernetesRules>);

// step_records.cpp
[[nodiscard]] const Record& record_of(Tag<StepRequest>);
[[nodiscard]] const Record& record_of(Tag<Step>);

// node_records.cpp
[[nodiscard]] const Record& record_of(Tag<NumaNode>);
[[nodiscard]] const Record& record_of(Tag<MigInstance>);
[[nodiscard]] const Record& record_of(Tag<Stranded>);
[[nodiscard]] const Record& record_of(Tag<NodeDeclaration>);
[[nodiscard]] const Record& record_of(Tag<NodeReport>);
[[nodiscard]] const Record& record_of(Tag<Drain>);
[[nodiscard]] const Record& record_of(Tag<Node>);

// health_records.cpp
[[nodiscard]] Names names_of(Tag<GpuGrade>);
[[nodiscard]] Names names_of(Tag<AlertKind>);
[[nodiscard]] const Record& record_of(Tag<Evidence>);
[[nodiscard]] const Record& record_of(Tag<GpuHealth>);
[[nodiscard]] const Record& record_of(Tag<FailedCheck>);
[[nodiscard]] const Record& record_of(Tag<Chore>);
[[nodiscard]] const Record& record_of(Tag<ChoreResult>);
[[nodiscard]] const Record& record_of(Tag<NodeHealth>);
[[nodiscard]] const Record& record_of(Tag<Check>);
[[nodiscard]] const Record& record_of(Tag<HealthRules>);
[[nodiscard]] const Record& record_of(Tag<AlertReceiver>);

// reach_records.cpp
[[nodiscard]] Names names_of(Tag<Cloud>);
[[nodiscard]] Names names_of(Tag<Machine::Phase>);
[[nodiscard]] Names names_of(Tag<Optimize>);
[[nodiscard]] Names names_of(Tag<GridService>);
[[nodiscard]] const Record& record_of(Tag<NoticeSource>);
[[nodiscard]] const Record& record_of(Tag<Machine>);
[[nodiscard]] const Record& record_of(Tag<Pool>);
[[nodiscard]] const Record& record_of(Tag<PoolHistory>);
[[nodiscard]] const Record& record_of(Tag<PoolStatus>);
[[nodiscard]] const Record& record_of(Tag<GridSource>);
[[nodiscard]] const Record& record_of(Tag<Deferral>);
[[nodiscard]] const Record& record_of(Tag<Federation>);
[[nodiscard]] const Record& record_of(Tag<Bid>);
[[nodiscard]] const Record& record_of(Tag<Dispatch>);

// security_records.cpp
[[nodiscard]] Names names_of(Tag<Role>);
[[nodiscard]] const Record& record_of(Tag<Container>);
[[nodiscard]] const Record& record_of(Tag<Isolation>);
[[nodiscard]] const Record& record_of(Tag<ContainerRules>);
[[nodiscard]] const Record& record_of(Tag<Security>);

}  // namespace muster::format
