import { useResource } from "../api/hooks";
import type { Api } from "../api/types";
import { HistoryCard } from "../parts/history";
import { Bar, Card, Figure, Page, QueueName, Swatch } from "../parts/layout";
import { Empty, Loaded, Prose } from "../parts/states";
import { Table } from "../parts/table";
import { JobLink, link } from "../router";
import { counted, duration, now, number, percent } from "../text";

type Survey = Api<"Overview">;

const WHERE_TO_LOOK: Record<Api<"Attention">["kind"], string> = {
  storage: "",
  nodes_down: `${link("nodes")}?show=down`,
  unhealthy_gpus: `${link("nodes")}?show=trouble`,
  failing_checks: `${link("nodes")}?show=trouble`,
  drained: `${link("nodes")}?show=drained`,
  stalled_jobs: `${link("jobs")}?state=running`,
  doomed_jobs: `${link("jobs")}?state=pending`,
  idle_jobs: link("usage"),
  budgets: link("queues"),
};

function Figures({ gpus, running, waiting, blocked, waits }: Survey) {
  return (
    <div class="figures">
      <Figure
        label="GPUs allocated"
        value={percent(gpus.allocated, gpus.total)}
        note={`${number(gpus.allocated)} of ${number(gpus.total)}`}
      />
      <Figure
        label="Really busy"
        value={percent(gpus.busy, gpus.measured)}
        note={gpus.measured > 0 ? `${number(gpus.busy, 0)} GPUs' worth` : "No GPU reports its load"}
      />
      <Figure label="Stranded" value={number(gpus.stranded)} note={`of ${counted(gpus.free, "free GPU")}`} />
      <Figure
        label="Unhealthy"
        value={number(gpus.unhealthy)}
        isBad={gpus.unhealthy > 0}
        note={`${counted(gpus.offline, "GPU")} offline`}
      />
      <Figure
        label="Jobs waiting"
        value={number(waiting)}
        note={`${number(running)} running, ${number(blocked)} blocked`}
      />
      <Figure
        label="Median wait"
        value={waits.starts > 0 ? duration(waits.median) : "–"}
        note={waits.starts > 0 ? `95% within ${duration(waits.p95)}` : "No start in the last hour"}
      />
    </div>
  );
}

function Models({ gpus_by_model: models }: Survey) {
  const parts = [
    ["allocated", "--accent"],
    ["free", "--free"],
    ["offline", "--offline"],
    ["unfit", "--bad"],
  ] as const;
  return (
    <Card title="GPUs by model">
      {Object.keys(models).length === 0 && <Empty title="No node has GPUs" />}
      {Object.entries(models).map(([model, gpus]) => (
        <div class="model">
          <div class="legend">
            <strong>{model}</strong>
            {parts.map(
              ([part, colour]) =>
                gpus[part] > 0 && (
                  <Swatch colour={colour}>
                    {number(gpus[part])} {part}
                  </Swatch>
                ),
            )}
          </div>
          <Bar whole={gpus.total} parts={parts.map(([part, colour]) => [gpus[part], colour])} />
        </div>
      ))}
    </Card>
  );
}

function Attention({ attention }: Survey) {
  return (
    <Card title="Needs attention">
      {attention.length === 0 ? (
        <Empty title="All is well" />
      ) : (
        <ul class="attention">
          {attention.map(({ kind, text }) => (
            <li class={["storage", "nodes_down", "unhealthy_gpus"].includes(kind) ? "grave" : ""}>
              {WHERE_TO_LOOK[kind] ? (
                <a href={WHERE_TO_LOOK[kind]}>
                  <Prose text={text} />
                </a>
              ) : (
                <Prose text={text} />
              )}
            </li>
          ))}
        </ul>
      )}
    </Card>
  );
}

function Waiting({ longest_waiting: waiters }: Survey) {
  return (
    <Card title="Waiting longest">
      {waiters.length === 0 ? (
        <Empty title="No job waits for room" />
      ) : (
        <Table
          rows={waiters}
          rowKey={({ job }) => job}
          columns={[
            { title: "Job", kind: "name", cell: ({ job, name }) => <JobLink job={job}>{name}</JobLink> },
            { title: "Queue", kind: "wide", cell: ({ queue }) => <QueueName queue={queue} /> },
            {
              title: "GPUs",
              kind: "num",
              cell: ({ gpus, count }) => number(gpus, 3) + (count > 1 ? ` × ${number(count)}` : ""),
            },
            { title: "Waited", kind: "num", cell: ({ since }) => duration(now() - since) },
            {
              title: "Why",
              kind: "text wide",
              cell: ({ reason }) => (
                <div class="clamp">
                  <Prose text={reason?.text ?? ""} />
                </div>
              ),
            },
          ]}
        />
      )}
    </Card>
  );
}

export function Overview() {
  const overview = useResource<Survey>("/v1/overview", { atLeastEvery: 5 });
  return (
    <Page title="Overview">
      <Loaded resource={overview}>
        {(survey) =>
          Object.values(survey.nodes).every((count) => count === 0) ? (
            <Empty title="No node has joined yet">
              On the server, <code>muster node join-command</code> prints what to run on each.
            </Empty>
          ) : (
            <>
              <Figures {...survey} />
              <div class="columns">
                <HistoryCard queue="" />
                <div class="stack">
                  <Attention {...survey} />
                  <Models {...survey} />
                </div>
              </div>
              <Waiting {...survey} />
            </>
          )
        }
      </Loaded>
    </Page>
  );
}
