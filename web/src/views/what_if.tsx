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
function tollsOf({ present, other, currency }: Report): typeof MEASURES {
  const tolls = [
    ["Charged to jobs", "cost", (sum: number) => money(sum, currency)],
    ["Bill of the pools", "pool_bill", (sum: number) => money(sum, currency)],
    ["kg of CO₂", "carbon_kg", (kg: number) => amount(kg)],
  ] as const;
  return tolls
    .filter(([, key]) => present[key] !== null || other[key] !== null)
    .map(([name, key, text]) => [name, ({ [key]: toll }) => (toll === null ? "" : text(toll))]);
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
          rows={[...MEASURES, ...tollsOf(report)]}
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

function requestFor({ yaml, count, like = "", without }: Record<string, string>, period: Period): object {
  const name = "the configuration";
  return {
    ...pinned(period),
    ...(yaml && { config: name, files: { [name]: yaml } }),
    ...(count && { add: { [like]: count } }),
    ...(without && { without }),
  };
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
