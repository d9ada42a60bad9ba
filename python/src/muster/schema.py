"""A job's fields, as the server has them. Made by scripts/python_schema.py: do not edit."""

from __future__ import annotations

from typing import Literal, TypedDict


class JobFields(TypedDict, total=False):
    #: A name for listings; default: the program's
    name: str
    #: The queue to wait in; default: yours, else the first
    queue: str
    #: Higher goes first within its queue; default: 0
    priority: int
    #: Run only on this set of nodes
    node_set: str
    #: Several kinds of task that start and end together
    groups: list[TaskGroup]
    #: Which nodes run the program: all, first or none. The others wait for steps
    runs_on: Literal["all", "first", "none"]
    #: Tasks of different groups may be on one node
    share_nodes: bool
    #: Do without `within` after waiting this long
    within_for: str | None
    #: An elastic job changes by multiples of so many nodes; default: 1
    node_step: int | None
    #: It grows only after running for so long; default: 5m
    resize_cooldown: str | None
    #: How many free ports it needs on its first node; MUSTER_PORT is the first
    ports: int | None
    #: What its use is put down to
    project: str
    #: Any text; everyone can read it
    comment: str
    #: Named texts for programs; everyone can read them
    notes: dict[str, str]
    #: Run only where this job runs
    near: int | None
    #: Never run where this job runs
    apart_from: int | None
    #: The level for near and apart_from; default: the node
    affinity_level: str
    #: Time limit for each attempt; default: the queue's, else none
    time: str | None
    #: A signal that tells it that its time limit is near
    warn_signal: str | None
    #: How long before the limit; default: 1m
    warn_before: str
    #: Who gets that signal: all, program or steps
    warn_target: Literal["all", "program", "steps"]
    #: Start no sooner than this
    begin: float | None
    #: Cancel it if it has not started by then; 0s is now or never
    max_wait: str | None
    #: It should end within this long of its submission; needs time
    deadline: str | None
    #: carbon or cost: defer it for that, as far as its deadline allows
    optimize: Literal["none", "carbon", "cost"]
    #: It may run on machines that their cloud can take back
    spot: bool
    #: It saves its work this often, and when it is told to stop
    checkpoint: str | None
    #: Tells it to save, ahead of any planned stop
    checkpoint_signal: str | None
    #: Its MUSTER_CHECKPOINT_DIR; default with checkpoint: one of its own
    checkpoint_dir: str
    #: It has stalled if no rank writes output for this long
    max_silence: str | None
    #: It has stalled if all its GPUs are idle for this long
    max_idle: str | None
    #: warn, restart or stop; default: restart if it checkpoints, else stop
    on_stall: Literal["warn", "restart", "stop"] | None
    #: If false, it is never evicted, and may not borrow
    preemptible: bool | None
    #: Someone waits for it: it is evicted last, and never run again
    interactive: bool
    #: End it if it is evicted or loses a node, instead of running it again
    run_once: bool
    #: The signal that tells the job to stop; default: TERM
    stop_signal: str
    #: From the stop signal to the kill; default: the queue's, else 30s
    grace: str | None
    #: Further attempts after the job's own failure; default: 0
    retries: int
    #: Wait before the first retry, doubled each time; default: 10s
    retry_delay: str
    #: Jobs that must complete first; if one can't, this job is cancelled
    after: list[str]
    #: More to wait for: completed:12, failed:12, ended:12, started:12+5m, same_index:12, namesakes
    depends: list[str]
    #: One of its dependencies is enough
    depends_on_any: bool
    #: If its dependencies can't be met, it stays pending
    keep_if_unmet: bool
    #: Run once for each index: 0-99, 1,3,5, or 0-99%10 for ten at a time
    array: str | None
    #: Wait until released
    hold: bool
    #: Where it runs; default: where it was submitted
    directory: str
    #: Environment variables
    env: dict[str, str]
    #: Variables that get secrets: HF_TOKEN=hf for the secret named hf
    secrets: dict[str, str]
    #: Secrets that it gets as files in MUSTER_SECRETS_DIR
    secret_files: list[str]
    #: Whose variables it gets besides: torchrun or slurm
    dialect: Literal["torchrun", "slurm"]
    #: Default: the submitter's
    umask: str | None
    #: Such as stack=unlimited,core=0; default: the submitter's
    ulimit: str | None
    #: Append output to this file, such as logs/{id}.{rank}.log; default: kept by the node
    output: str
    #: Append standard error to this file; default: with the output
    error: str
    #: Standard input comes from this file
    input: str
    #: Each attempt empties the output files first
    truncate_output: bool
    #: Keep standard error apart from standard output
    split_stderr: bool
    #: Run in this OCI image, such as registry.example.org/team/train:v2
    image: str
    #: What it sees of the node besides its directory: /data, /data:/inside:ro
    mounts: list[str]
    #: Where it starts in its image. Without an image, as `code`
    workdir: str
    #: The job's variables that the image's don't replace
    keep_env: list[str]
    #: A script's text, instead of a command; bash runs one without a #! line
    script: str
    #: For the script
    arguments: list[str]
    #: GPUs in total, split evenly over the nodes; or a fraction of one
    gpus: float
    #: Instead of gpus: a share of one GPU, by size
    gpu_memory: str | None
    #: Instead of gpus: one MIG instance, such as 3g.40gb
    mig: str
    #: Acceptable GPU models
    gpu_type: list[str]
    #: Nodes, with one task on each; default: the fewest that hold the GPUs
    nodes: int | None
    #: Makes it elastic: it runs on so few nodes, or any number up to `nodes`
    min_nodes: int | None
    #: CPUs on each node; default: the share that goes with its GPUs, or 1
    cpus: float | None
    #: Memory on each node; default: the share that goes with its GPUs or CPUs
    memory: str | None
    #: Named resources: for each node if nodes have them, else for the whole
    resources: dict[str, float | str]
    #: When the group's end stops the others: on_failure, always or never
    ends_job: Literal["on_failure", "always", "never"]
    #: Models to take if they have room, the best first
    prefer_gpu_type: list[str]
    #: The gang's nodes may have different models
    mix_gpu_types: bool
    #: Only GPUs with at least this much memory
    min_gpu_memory: str | None
    #: Only nodes with these labels
    require: dict[str, str]
    #: Nodes with these labels, if they have room
    prefer: dict[str, str]
    #: Nodes with these taints will do
    tolerate: list[str]
    #: Only nodes out of these
    on_nodes: list[str] | str
    #: None of these nodes
    exclude_nodes: list[str] | str
    #: Have all of each node, and be charged for it
    exclusive: bool
    #: All nodes in one domain of this level, such as a rack
    within: str
    #: With within: only each run of this many ranks
    segment: int | None
    #: No two tasks in one domain of this level
    spread: str
    #: Fetched before it starts: data=s3://bucket/path gives MUSTER_INPUT_DATA
    inputs: dict[str, str]
    #: Where MUSTER_OUTPUT_NAME is copied to once it has succeeded
    outputs: dict[str, str]
    #: A folder that is shipped, and in which it runs; in the API, its digest
    code: str


class JobRecord(TypedDict):
    id: int
    #: The id as text; ARRAY_INDEX for an element of an array
    ref: str
    #: The peer that has it; empty if that is this cluster
    cluster: str
    name: str
    state: Literal["pending", "running", "completed", "failed", "timeout", "cancelled", "rejected"]
    user: str
    #: Of its pods; empty unless it is Kubernetes'
    namespace: str
    queue: str
    node_set: str
    project: str
    comment: str
    notes: dict[str, str]
    #: In total: what it has or had, or while it waits what it asks for
    gpus: float
    #: If it asks for a share by size
    gpu_memory: str | None
    #: If it asks for a MIG instance
    mig: str
    #: Its tasks, which have a node each unless they are pods or share nodes
    nodes: int
    #: If it is elastic. Then `nodes` is what it has or had, once it has started
    min_nodes: int | None
    #: Of which it is a job
    pipeline: int | None
    #: Of which it is a replica
    service: str
    priority: int
    #: The limit for each attempt
    time: str | None
    #: Its run time, as guessed from its owner's finished jobs
    expected_time: str | None
    #: By when it should end
    deadline: float | None
    #: If it optimizes
    deferral: Deferral | None
    #: Like all times, in seconds since the Unix epoch
    submit: float
    #: Of the first attempt
    start: float | None
    end: float | None
    #: Of the rank that failed first, else of rank 0
    exit_code: int | None
    #: That ended that rank, if one did
    signal: str | None
    #: The highest of the last attempt's tasks
    peak_memory_bytes: int | None
    #: Why it ended, unless it completed
    message: str
    #: Why it waits
    reason: Reason | None
    #: If jobs run to their limits and none arrive; only where it is asked for
    estimated_start: float | None
    #: To its time limit, or for an hour; with estimated_start
    estimated_cost: float | None
    #: Likewise
    estimated_carbon_kg: float | None
    #: Of that cost
    currency: str
    #: Changes with which it would start sooner; only where they are asked for
    advice: list[Advice]
    #: Only in the answer to a submission
    warnings: list[str]
    attempts: list[Attempt]
    #: Of the attempts that have ended
    goodput: Goodput | None
    #: Only for an array itself
    array: ArrayCounts | None
    #: Only for one job, to its owner or an administrator; never with `env`
    spec: JobFields | None


class TaskGroup(TypedDict, total=False):
    #: Given to the group's tasks as MUSTER_GROUP
    name: str
    #: A program and its arguments, or one line for bash
    command: list[str] | str
    #: A script's text, instead of a command; bash runs one without a #! line
    script: str
    #: For the script
    arguments: list[str]
    #: GPUs in total, split evenly over the nodes; or a fraction of one
    gpus: float
    #: Instead of gpus: a share of one GPU, by size
    gpu_memory: str | None
    #: Instead of gpus: one MIG instance, such as 3g.40gb
    mig: str
    #: Acceptable GPU models
    gpu_type: list[str]
    #: Nodes, with one task on each; default: the fewest that hold the GPUs
    nodes: int | None
    #: Makes it elastic: it runs on so few nodes, or any number up to `nodes`
    min_nodes: int | None
    #: CPUs on each node; default: the share that goes with its GPUs, or 1
    cpus: float | None
    #: Memory on each node; default: the share that goes with its GPUs or CPUs
    memory: str | None
    #: Named resources: for each node if nodes have them, else for the whole
    resources: dict[str, float | str]
    #: When the group's end stops the others: on_failure, always or never
    ends_job: Literal["on_failure", "always", "never"]
    #: Models to take if they have room, the best first
    prefer_gpu_type: list[str]
    #: The gang's nodes may have different models
    mix_gpu_types: bool
    #: Only GPUs with at least this much memory
    min_gpu_memory: str | None
    #: Only nodes with these labels
    require: dict[str, str]
    #: Nodes with these labels, if they have room
    prefer: dict[str, str]
    #: Nodes with these taints will do
    tolerate: list[str]
    #: Only nodes out of these
    on_nodes: list[str] | str
    #: None of these nodes
    exclude_nodes: list[str] | str
    #: Have all of each node, and be charged for it
    exclusive: bool
    #: All nodes in one domain of this level, such as a rack
    within: str
    #: With within: only each run of this many ranks
    segment: int | None
    #: No two tasks in one domain of this level
    spread: str


class Deferral(TypedDict):
    until: float
    #: The mean g/kWh, or price of a kWh, had it not been deferred
    at_once: float
    #: And as it is
    then: float
    is_over: bool


class Reason(TypedDict):
    code: Literal[
        "resources",
        "priority",
        "quota",
        "dependency",
        "unavailable",
        "held",
        "backoff",
        "deferred",
        "rejected",
        "topology",
    ]
    text: str
    #: Some of those in its way
    jobs: list[int]
    #: Tells apart some reasons of one code
    detail: Literal["none", "by_admin", "never_met", "array_limit", "budget", "inputs", "pool"]


class Advice(TypedDict):
    change: JobChange
    #: With that change
    start: float


class Attempt(TypedDict):
    start: float
    #: When its last task was gone
    end: float | None
    outcome: (
        Literal[
            "completed",
            "failed",
            "timeout",
            "cancelled",
            "node_failed",
            "preempted",
            "moved",
            "requeued",
            "resized",
        ]
        | None
    )
    #: It has been told to stop, and has yet to
    stopping: bool
    #: The rank that failed first
    failed_rank: int | None
    #: Once it has failed
    blame: Blame | None
    #: If it is silent or idle
    stall: Stall | None
    #: For whom it was told to stop, and why
    displaced: Displacement | None
    #: When it last said that it had saved its work
    saved: float | None
    master_addr: str
    master_port: int
    #: That it was given, at master_addr
    ports: list[int]
    #: In rank order
    tasks: list[Task]
    #: How tightly a gang is placed, the widest level first
    extent: list[Extent]
    #: Those that run
    steps: list[Step]
    #: Since when it is frozen
    suspended: float | None


class Goodput(TypedDict):
    #: GPU seconds
    kept: int
    #: GPU seconds, by what they were lost to
    lost: dict[str, int]
    #: The job does not say when it saves, so its interval is taken for true
    is_estimate: bool


class ArrayCounts(TypedDict):
    indices: str
    size: int
    pending: int
    running: int
    completed: int
    #: Failed or timed out
    failed: int
    cancelled: int


class JobChange(TypedDict, total=False):
    name: str | None
    queue: str | None
    node_set: str | None
    priority: int | None
    gpus: float | None
    gpu_type: list[str] | None
    nodes: int | None
    cpus: float | None
    memory: str | None
    within: str | None
    mix_gpu_types: bool | None
    time: str | None
    checkpoint: str | None
    preemptible: bool | None
    project: str | None
    comment: str | None
    no_time_limit: bool | None
    begin: float | None
    depends: list[str] | None
    depends_on_any: bool | None
    run_once: bool | None
    most_running: int | None
    on_nodes: list[str] | str | None
    exclude_nodes: list[str] | str | None
    output: str | None
    error: str | None
    notes: dict[str, str] | None
    deadline: str | None
    optimize: Literal["none", "carbon", "cost"] | None
    spot: bool | None


class Blame(TypedDict):
    culprit: Literal["program", "hardware"]
    #: That failed first
    rank: int
    node: str
    #: Its index on that node, if it is known
    gpu: int | None
    #: The driver's number for the error
    xid: int | None
    text: str
    #: Of that rank; only for one job, to its owner or an administrator
    last_lines: str | None


class Stall(TypedDict):
    kind: Literal["silent", "idle"]
    since: float
    #: For reaching its limit; until then, this is a warning
    stopped: bool


class Displacement(TypedDict):
    claim: Literal[
        "filling",
        "priority",
        "reclaim",
        "rebalance",
        "time_sharing",
        "reservation",
        "defragment",
        "health",
        "growth",
        "spot",
    ]
    #: The job that it made room for
    by: int | None
    text: str
    #: That were kept for it, if it only changed its size
    nodes: int | None


class Task(TypedDict):
    rank: int
    node: str
    group: str
    #: Its name, on Kubernetes
    pod: str
    #: Indices on that node
    gpus: list[int]
    #: Of its one GPU; null if it has them whole
    gpu_share: float | None
    #: The first slice of its MIG instance
    mig_start: int | None
    gpu_type: str
    #: If its node is rented
    pool: str
    cpus: float
    memory_bytes: int
    end: float | None
    #: Why it is over
    ending: (
        Literal[
            "exited",
            "stopped",
            "timed_out",
            "out_of_memory",
            "not_started",
            "unsupervised",
            "node_fault",
            "lost",
            "over_gpu_share",
            "mig_refused",
            "gpu_fault",
            "check_failed",
            "unprepared",
            "replaced",
        ]
        | None
    )
    exit_code: int | None
    signal: str | None
    message: str
    #: With cgroups, this includes cached files
    peak_memory_bytes: int | None
    cpu_ms: int | None


class Extent(TypedDict):
    level: str
    #: How many of that level the gang is in
    domains: int
    #: That could hold it, were they all the largest and empty
    fewest: int


class Step(TypedDict):
    number: int
    name: str
    key: str
    start: float
    overlap: bool
    cancelled: bool
    parts: list[StepPart]
    end: TaskEnd | None


class StepPart(TypedDict):
    #: Of the job
    rank: int
    tasks: int
    cpus: float
    memory: str
    gpus: list[int]


class TaskEnd(TypedDict):
    cause: Literal[
        "exited",
        "stopped",
        "timed_out",
        "out_of_memory",
        "not_started",
        "unsupervised",
        "node_fault",
        "lost",
        "over_gpu_share",
        "mig_refused",
        "gpu_fault",
        "check_failed",
        "unprepared",
        "replaced",
    ]
    at: float
    exit_code: int | None
    signal: str | None
    message: str
    peak_memory: str | None
    cpu_ms: int
    gpu: int | None
    xid: int | None
