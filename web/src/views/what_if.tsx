import { useState } from "preact/hooks";
import { call } from "../api/client";
import { useAction, useLifetime } from "../api/hooks";
import type { Api } from "../api/types";
import { Field, valuesOf } from "../parts/controls";
import { Card, Page } from "../parts/layout";
import { type Period, PeriodChooser, pinned, usePeriod } from "../parts/period";
import { Empty, Loading, Notes, Problem } from "../parts/states";
import { Table } from "../parts/table";
import { useSite } from "../site";
import { amount, counted, duration, money, number, percent } from "../text";
import { CapacityCard } from "./capacity";

type Report = Api<"WhatIf">;
type Fortune = Api<"Fortune">;

const AT_EACH_END = 10;

const MEASURES: [string, (course: Api<"Course">) => string][] = [
  ["GPUs", (course) => number(course.gpus)],
  ["Allocated", (course) => percent(course.gpu_utilization, 1)],
  ["GPU hours", (course) => amount(course.gpu_hours)],
  ["Jobs started", (course) => number(course.started)],
  ["Mean wait", (course) => duration(course.mean_wait)],
  ["95% within", (course) => duration(course.p95_wait)],
  ["Preemptions", (course) => number(course.preemptions)],
];

/** Each only where the configuration gives the means to tell. */
function tollsOf({ real, present, other }: Report): typeof MEASURES {
  const tolls = [
    ["Charged to jobs", "cost", money],
    ["Bill of the pools", "pool_bill", money],
    ["kg of CO₂", "carbon_kg", (kg: number) => amount(kg)],
  ] as const;
  return tolls
    .filter(([, key]) => [real, present, other].some((course) => course[key] !== null))
    .map(([name, key, text]) => [
      name,
      ({ [key]: toll, currency }) => (toll === null ? "" : text(toll, currency)),
    ]);
}

function peersOf({ peers }: Report): typeof MEASURES {
  return peers.length === 0 ? [] : [["Sent to the peer", (course) => number(course.sent_to_peers)]];
}

function Change({ fortune }: { fortune: Fortune }) {
  const change = fortune.other_wait - fortune.present_wait;
  if (fortune.sooner + fortune.later === 0) return <span class="quiet">The same</span>;
  return (
    <strong class={change < 0 ? "good" : "bad"}>
      {change < 0 ? "Gains" : "Loses"} {duration(Math.abs(change))}
    </strong>
  );
}

function Fortunes({ title, fortunes }: { title: string; fortunes: Fortune[] }) {
  return (
    <Table
      rows={fortunes.filter((_, at) => at < AT_EACH_END || at >= fortunes.length - AT_EACH_END)}
      columns={[
        { title, kind: "text", cell: ({ name }) => name },
        { title: "Jobs", kind: "num wide", cell: ({ jobs }) => number(jobs) },
        {
          title: "Mean wait",
          kind: "num",
          cell: (each) => `${duration(each.present_wait)} → ${duration(each.other_wait)}`,
        },
        { title: "", kind: "num", cell: (each) => <Change fortune={each} /> },
      ]}
    />
  );
}

function Outcome(report: Report) {
  const { real, present, other, queues, users, fidelity, jobs, notes } = report;
  const likeness = `Replaying the cluster as it is matches the real wait of ${percent(fidelity.matching, 1)} of ${counted(jobs, "job")}, and is off by ${duration(fidelity.mean_error)} on average`;
  return (
    <div class="columns even">
      <Card title="The cluster">
        <Table
          rows={[...MEASURES, ...peersOf(report), ...tollsOf(report)]}
          columns={[
            { title: "", kind: "text", cell: ([name]) => name },
            { title: "Really", kind: "num", cell: ([, text]) => text(real) },
            { title: "Replayed", kind: "num", cell: ([, text]) => text(present) },
            { title: "What if", kind: "num", cell: ([, text]) => <strong>{text(other)}</strong> },
          ]}
        />
        <Notes notes={[likeness, ...notes]} />
      </Card>
      <Card title="Who gains, and who loses">
        <Fortunes title="Queue" fortunes={queues} />
        <Fortunes title="User" fortunes={users} />
      </Card>
    </div>
  );
}

function requestFor(form: Record<string, string>, period: Period): object {
  const { yaml, count, like = "", without, peer, spot, deadline, optimize } = form;
  const [name, peerName] = ["the configuration", "the peer"];
  return {
    ...pinned(period),
    files: { ...(yaml && { [name]: yaml }), ...(peer && { [peerName]: peer }) },
    ...(yaml && { config: name }),
    ...(peer && { peers: [peerName] }),
    ...(spot && { spot: true }),
    ...(deadline && { deadline }),
    ...(optimize && { optimize }),
    ...(count && { add: { [like]: count } }),
    ...(without && { without }),
  };
}

function BeyondTheCluster() {
  return (
    <details>
      <summary>Spot, carbon and peers</summary>
      <div class="stack">
        <div class="fields">
          <Field label="Batch jobs take spot machines">
            <select name="spot">
              <option value="">If they did</option>
              <option value="all">All</option>
            </select>
          </Field>
          <Field label="They must end within">
            <input name="deadline" placeholder="24h" autocomplete="off" />
          </Field>
          <Field label="And wait for the least">
            <select name="optimize">
              <option value="">If they did</option>
              <option value="carbon">Carbon</option>
              <option value="cost">Cost</option>
            </select>
          </Field>
        </div>
        <Field label="A peer" help="A scenario with its nodes, prices and jobs">
          <textarea
            name="peer"
            rows={3}
            spellcheck={false}
            placeholder={'nodes:\n  - {names: "e[1-4]", cpus: 64, memory: 512G, gpus: "h100:8"}'}
          />
        </Field>
      </div>
    </details>
  );
}

export function WhatIf() {
  const period = usePeriod("7d");
  const action = useAction();
  const [report, setReport] = useState<Report>();
  const [isAdding, setAdding] = useState(false);
  // The server gives a replay up when nobody waits for it.
  const signal = useLifetime();
  const submit = (event: Event) => {
    const body = requestFor(valuesOf(event), period);
    setReport(undefined);
    action.run(async () =>
      setReport(await call<Report>("/v1/whatif", { method: "POST", body, signal, isLong: true })),
    );
  };
  const form = (
    <form class="stack" onSubmit={submit}>
      <Field
        label="Another configuration"
        help="A whole file, which need not list the nodes. If this is empty, the present one"
      >
        <textarea
          name="yaml"
          rows={7}
          spellcheck={false}
          placeholder={"queues:\n  - {name: research, guarantee: {gpus: 64}}"}
        />
      </Field>
      <div class="fields">
        <Field label="More nodes">
          <input
            name="count"
            type="number"
            min={1}
            onInput={(event) => setAdding(event.currentTarget.value !== "")}
          />
        </Field>
        <Field label="Like the node">
          <input name="like" required={isAdding} autocomplete="off" />
        </Field>
        <Field label="Without the nodes">
          <input name="without" placeholder="n[5-8]" autocomplete="off" />
        </Field>
      </div>
      <BeyondTheCluster />
      <Problem error={action.error} />
      <div class="tools">
        <button class="primary" aria-disabled={action.isBusy}>
          {action.isBusy ? "Replaying…" : "Replay the period"}
        </button>
      </div>
    </form>
  );
  return (
    <Page title="What if" tools={<PeriodChooser usual="7d" />}>
      <div class="columns">
        <Card title="Try a change on this cluster's own history">
          {useSite().isAtLeast("operator") ? (
            form
          ) : (
            <Empty title="Replays are for operators">They show every user's waits.</Empty>
          )}
        </Card>
        <CapacityCard period={period} />
      </div>
      <div aria-live="polite">{action.isBusy ? <Loading /> : report && <Outcome {...report} />}</div>
    </Page>
  );
}
