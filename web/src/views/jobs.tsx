import { at, type Query, withQuery } from "../api/client";
import { useClusters } from "../api/clusters";
import { useAction, useResource } from "../api/hooks";
import type { Api, Job } from "../api/types";
import { Pager, QueueFilter, Search, Segments, Select, Toggle } from "../parts/controls";
import { Badge, Page, QueueName } from "../parts/layout";
import { Empty, Loaded, Problem, Prose } from "../parts/states";
import { Table } from "../parts/table";
import { JobLink, link, useAddress, useSetting } from "../router";
import { useSite } from "../site";
import { counted, duration, now, number } from "../text";
import { JobActions, stateOf } from "./job_actions";

const STATES = [
  ["all", "All"],
  ["running", "Running"],
  ["pending", "Waiting"],
  ["completed", "Completed"],
  ["failed", "Failed"],
  ["cancelled", "Cancelled"],
] as const;

function timeOf(job: Job): string {
  const attempt = job.attempts.at(-1);
  if (job.state === "pending") return duration(now() - (attempt?.end ?? job.submit));
  const start = attempt?.start ?? job.start;
  return start === null ? "" : duration((job.end ?? now()) - start);
}

function detailOf(job: Job): string {
  if (job.array)
    return `an array of ${number(job.array.size)}: ${number(job.array.running)} running, ${number(job.array.pending)} waiting`;
  const tasks = job.state === "running" ? job.attempts.at(-1)?.tasks : undefined;
  if (tasks)
    return `on ${tasks.length > 2 ? counted(tasks.length, "node") : tasks.map(({ node }) => node).join(" and ")}`;
  return job.reason?.text ?? job.message;
}

function JobTable({ jobs }: { jobs: Job[] }) {
  const action = useAction();
  return (
    <div class="card">
      <Problem error={action.error} />
      <Table
        rows={jobs}
        rowKey={({ id }) => id}
        columns={[
          { title: "Job", kind: "num", cell: ({ ref }) => ref },
          { title: "Name", kind: "name", cell: ({ ref, name }) => <JobLink job={ref}>{name}</JobLink> },
          { title: "State", cell: (job) => <Badge state={stateOf(job)} /> },
          { title: "User", kind: "wide", cell: ({ user }) => user },
          { title: "Queue", kind: "wide", cell: ({ queue }) => <QueueName queue={queue} /> },
          { title: "GPUs", kind: "num", cell: (job) => job.mig || (job.gpu_memory ?? number(job.gpus, 3)) },
          { title: "For", kind: "num wide", cell: timeOf },
          {
            title: "Detail",
            kind: "text wide quiet",
            cell: (job) => (
              <div class="clamp">
                <Prose text={detailOf(job)} />
              </div>
            ),
          },
          { title: "", kind: "wide actions", cell: (job) => <JobActions job={job} action={action} /> },
        ]}
      />
    </div>
  );
}

const NEWEST_OF_EACH = 20;

/** Each loads by itself, so one that is away holds up no other. */
function NewestOf({ cluster, query }: { cluster: Api<"Cluster">; query: Query }) {
  const peer = cluster.is_this ? "" : cluster.name;
  const path = at(peer, withQuery("/v1/jobs", { ...query, limit: NEWEST_OF_EACH }));
  const page = useResource<Api<"JobPage">>(path, { atLeastEvery: 10 });
  return (
    <section class="stack" aria-label={`Cluster ${cluster.name}`}>
      <h2>
        <a href={withQuery(link("jobs"), { cluster: peer })}>{cluster.name}</a>
      </h2>
      <Loaded resource={page}>
        {({ jobs }) => (jobs.length > 0 ? <JobTable jobs={jobs} /> : <p class="quiet">No such job.</p>)}
      </Loaded>
    </section>
  );
}

function JobPages({ path, isAnId }: { path: string; isAnId: boolean }) {
  const page = useResource<Api<"JobPage">>(path, { atLeastEvery: 10 });
  return (
    <Loaded resource={page}>
      {({ jobs, next }) => (
        <>
          {jobs.length > 0 && <JobTable jobs={jobs} />}
          {jobs.length === 0 &&
            !isAnId &&
            (location.search ? (
              <Empty title="No job matches">
                Try fewer filters. A search tells capitals from small letters.
              </Empty>
            ) : (
              <Empty title="No jobs yet">
                Submit one here, or with <code>muster run -- hostname</code>.
              </Empty>
            ))}
          <Pager next={next} first="Newest" onward="Older" />
        </>
      )}
    </Loaded>
  );
}

export function Jobs() {
  const site = useSite();
  const { search = "", queue, user, array, after } = Object.fromEntries(useAddress().query);
  const [state, setState] = useSetting("state", "all");
  const states = state === "all" ? { all: true } : { state: state === "failed" ? "failed,timeout" : state };
  const query = { ...states, search: search.trim(), queue, user, array, latest: true };
  const [cluster, setCluster] = useSetting("cluster");
  const clusters = useClusters();
  const isAnId = /^([\w.-]+:)?\d+(_\d+)?$/.test(search.trim());
  const submit = site.isAtLeast("user") && (
    <a class="button primary" href={link("jobs", "new")}>
      Submit a job
    </a>
  );
  return (
    <Page title={array ? `Array ${array}` : "Jobs"} tools={submit}>
      <div class="filters">
        <Search label="Name, user, queue or id" />
        <Segments label="State" value={state} options={[...STATES]} onChange={setState} />
        {clusters.length > 0 && (
          <Select
            label="Cluster"
            value={cluster}
            onChange={setCluster}
            options={[
              ...clusters.map(({ name, is_this }) => [is_this ? "" : name, `Cluster ${name}`] as const),
              ["all", "All clusters"],
            ]}
          />
        )}
        <QueueFilter leavesOnly />
        <Toggle setting="user" on={site.user} label="Only mine" />
      </div>
      {isAnId && (
        <p>
          <JobLink job={search.trim()}>Go to job {search}</JobLink>
        </p>
      )}
      {cluster === "all" ? (
        clusters.map((each) => <NewestOf key={each.name} cluster={each} query={query} />)
      ) : (
        <JobPages path={at(cluster, withQuery("/v1/jobs", { ...query, after, limit: 50 }))} isAnId={isAnId} />
      )}
    </Page>
  );
}
