import { jobPath } from "../api/client";
import { useAction, useResource } from "../api/hooks";
import type { Api, Attempt, Job } from "../api/types";
import { Select } from "../parts/controls";
import { Badge, Card, Facts, Page, QueueName } from "../parts/layout";
import { Loaded, Problem, Prose } from "../parts/states";
import { Table } from "../parts/table";
import { JobLink, link, NodeLink, PeerContext, useSetting } from "../router";
import { amount, clock, counted, duration, now, number, percent, words } from "../text";
import { isLive, JobActions, stateOf } from "./job_actions";
import { Gauges } from "./job_gauges";
import { WaitCard } from "./job_outlook";
import { OutputCard } from "./job_output";

function programOf(job: Job): string {
  const group = job.spec?.groups[0];
  const command = [group?.command ?? []].flat();
  if (command.length === 3 && command[0] === "bash" && command[1] === "-c") return command[2] ?? "";
  return (
    group?.script ||
    command
      .map((word) => (/^[\w./=:,+@%-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`))
      .join(" ")
  );
}

function PodsCard({ job, attempt }: { job: Job; attempt: number }) {
  const tasks = job.attempts[attempt - 1]?.tasks ?? [];
  return (
    <Card title="Pods">
      <p class="quiet">Kubernetes keeps their output: kubectl logs -n {job.namespace} POD</p>
      <pre class="program" tabIndex={0} aria-label="Pods">
        {tasks.map(({ pod, node }) => `${pod} on ${node}`).join("\n")}
      </pre>
    </Card>
  );
}

function Summary({ job }: { job: Job }) {
  const { array } = job;
  const program = programOf(job);
  return (
    <section class="card" aria-label="Summary">
      <Facts
        facts={{
          Job: job.ref,
          User: job.user,
          Queue: <QueueName queue={job.queue} />,
          Project: job.project,
          Pipeline: job.pipeline !== null && !job.cluster && (
            <a href={link("pipelines", job.pipeline)}>{job.pipeline}</a>
          ),
          Service: job.service && !job.cluster && <a href={link("services")}>{job.service}</a>,
          Elastic: job.min_nodes !== null && `Down to ${counted(job.min_nodes, "node")}`,
          Size: `${job.mig || (job.gpu_memory ?? (job.gpus > 0 ? counted(job.gpus, "GPU") : "No GPUs,"))} ${job.namespace ? `in ${counted(job.nodes, "pod")}` : `on ${counted(job.nodes, "node")}`}`,
          "Time limit": job.time,
          Deadline: job.deadline !== null && clock(job.deadline),
          Priority: job.priority,
          Submitted: clock(job.submit),
          Started: job.start !== null && clock(job.start),
          Ended: job.end !== null && clock(job.end),
          "Exit code": job.exit_code !== null && String(job.exit_code),
          Elements: array && (
            <a href={`${link("jobs")}?array=${job.id}&cluster=${job.cluster}`}>
              {(["running", "pending", "completed", "failed", "cancelled"] as const)
                .filter((state) => array[state] > 0)
                .map((state) => `${number(array[state])} ${state}`)
                .join(", ")}
            </a>
          ),
        }}
      />
      {program && (
        <pre class="program" tabIndex={0} aria-label="Command">
          {program}
        </pre>
      )}
      {job.comment && <p class="quiet">{job.comment}</p>}
    </section>
  );
}

function Story({ attempt: { blame, displaced, stall } }: { attempt: Attempt }) {
  if (displaced)
    return (
      <>
        <Prose text={displaced.text} />.{" "}
        {displaced.by !== null && <JobLink job={displaced.by}>See that job</JobLink>}
      </>
    );
  if (!blame)
    return (
      stall && (
        <>
          It has been {stall.kind} since {clock(stall.since)}
        </>
      )
    );
  return (
    <>
      <strong>The {blame.culprit} is at fault.</strong> Rank {blame.rank} on <NodeLink node={blame.node} />
      {blame.gpu !== null && `, GPU ${blame.gpu},`} failed first: {blame.text}
      {blame.last_lines && (
        <pre class="program" tabIndex={0} aria-label="Its last lines">
          {blame.last_lines}
        </pre>
      )}
    </>
  );
}

function goodputText({ kept, lost, is_estimate }: Api<"Goodput">): string {
  const whole = Object.values(lost).reduce((sum, seconds) => sum + seconds, kept);
  const losses = Object.entries(lost).map(
    ([cause, seconds]) => `${percent(seconds, whole)} lost to ${words(cause)}`,
  );
  return `Of ${amount(whole / 3600)} GPU hours: ${is_estimate ? "about " : ""}${[`${percent(kept, whole)} kept`, ...losses].join(", ")}.`;
}

function Attempts({ job }: { job: Job }) {
  const mostShown = 50;
  return (
    <Card title="Attempts">
      <Table
        rows={job.attempts
          .map((attempt, at) => ({ ...attempt, number: at + 1 }))
          .slice(-mostShown)
          .reverse()}
        columns={[
          { title: "No.", kind: "num", cell: (attempt) => attempt.number },
          { title: "Started", kind: "wide", cell: ({ start }) => clock(start) },
          { title: "Ran for", kind: "num wide", cell: ({ start, end }) => duration((end ?? now()) - start) },
          { title: "Outcome", cell: ({ outcome }) => <Badge state={outcome ?? "running"} /> },
          { title: "", kind: "text", cell: (attempt) => <Story attempt={attempt} /> },
        ]}
      />
      {job.goodput && Object.keys(job.goodput.lost).length > 0 && (
        <p class="quiet">{goodputText(job.goodput)}</p>
      )}
    </Card>
  );
}

function Details({ job }: { job: Job }) {
  const [chosen, choose] = useSetting("attempt");
  const attempt = job.attempts[Number(chosen) - 1] ? Number(chosen) : job.attempts.length;
  // What went wrong comes before how it went.
  const hasAStory = job.attempts.some(({ blame, displaced, stall }) => blame ?? displaced ?? stall);
  const attempts = job.attempts.map((_, at) => [String(at + 1), `Attempt ${at + 1}`] as const);
  return (
    <>
      {job.message && (
        <p class={`notice ${job.state === "failed" || job.state === "timeout" ? "bad" : ""}`}>
          <span>
            <Prose text={job.message} />
          </span>
        </p>
      )}
      <Summary job={job} />
      {job.state === "pending" && <WaitCard key={job.reason?.code} job={job} />}
      {hasAStory && <Attempts job={job} />}
      {attempts.length > 1 && (
        <div class="filters">
          <Select
            label="Attempt"
            value={chosen}
            onChange={choose}
            options={[["", "The latest attempt"], ...attempts]}
          />
        </div>
      )}
      {attempt > 0 && (
        <>
          {job.namespace ? (
            <PodsCard job={job} attempt={attempt} />
          ) : job.spec ? (
            <OutputCard job={job} attempt={attempt} />
          ) : (
            <p class="quiet">Only its owner and administrators can read its output.</p>
          )}
          <Gauges job={job} attempt={attempt} />
          {!hasAStory && <Attempts job={job} />}
        </>
      )}
    </>
  );
}

export function JobPage({ name }: { name: string }) {
  const resource = useResource<Job>(jobPath(name), { atLeastEvery: 5 });
  const action = useAction();
  const job = resource.data;
  return (
    <Page
      title={job?.name ?? `Job ${name}`}
      badge={job && <Badge state={stateOf(job)} />}
      tools={job && isLive(job) && <JobActions job={job} action={action} />}
    >
      <Problem error={action.error} />
      <Loaded resource={resource}>
        {(found) => (
          <PeerContext.Provider value={found.cluster}>
            <Details job={found} />
          </PeerContext.Provider>
        )}
      </Loaded>
    </Page>
  );
}
