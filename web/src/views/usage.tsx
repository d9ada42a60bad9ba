import { request, withQuery } from "../api/client";
import { useAction, useResource } from "../api/hooks";
import type { Api } from "../api/types";
import { BudgetsCard } from "../parts/budgets";
import { QueueFilter, Segments, Toggle } from "../parts/controls";
import { Bar, Card, Figure, Page, QueueName, Swatch } from "../parts/layout";
import { PeriodChooser, pinned, usePeriod } from "../parts/period";
import { Empty, Loaded, Notes, Problem } from "../parts/states";
import { type Column, Table } from "../parts/table";
import { JobLink, useAddress, useSetting } from "../router";
import { useSite } from "../site";
import { amount, duration, money, now, number, percent } from "../text";

type Report = Api<"Usage">;
type Row = Api<"UsageRow">;

const KEYS = {
  queue: "Queue",
  user: "User",
  project: "Project",
  gpu_type: "Model",
  pool: "Pool",
  day: "Day",
  month: "Month",
  job: "Job",
};
const MOST_SHOWN = 200;

function Totals({ total, currency, has_prices, has_carbon }: Report) {
  const lost = total.preempted_gpu_hours + total.faulted_gpu_hours;
  const isMeasured = total.measured_gpu_hours > 0;
  return (
    <div class="figures">
      <Figure
        label="GPU hours"
        value={amount(total.gpu_hours)}
        note={`and ${amount(total.cpu_hours)} CPU hours`}
      />
      <Figure
        label="Really used"
        value={percent(total.used_gpu_hours, total.measured_gpu_hours)}
        note={
          isMeasured
            ? `of the ${percent(total.measured_gpu_hours, total.gpu_hours)} with readings`
            : "No GPU reported its load"
        }
      />
      <Figure
        label="Energy"
        value={total.energy_kwh > 0 ? amount(total.energy_kwh) : "–"}
        note="kWh, of the GPUs alone"
      />
      <Figure
        label="Cost"
        value={has_prices ? money(total.cost, "") : "–"}
        note={has_prices ? `${currency} at the present prices` : "No prices are configured"}
      />
      {has_carbon && (
        <Figure label="Emissions" value={amount(total.carbon_kg)} note="kg of CO₂, of the GPUs alone" />
      )}
      <Figure label="Work lost" value={percent(lost, total.gpu_hours)} note="to preemption and faults" />
    </div>
  );
}

function Rows({ by, rows, total, has_prices, has_carbon }: Report) {
  const largest = rows.reduce((most, row) => Math.max(most, row.gpu_hours), 0);
  const figure = (
    title: string,
    part: Exclude<keyof Row, "keys">,
    text = (hours: number) => amount(hours, total.gpu_hours / 10),
  ): Column<Row> => ({
    title,
    kind: "num wide",
    cell: (row) => (row[part] > 0 ? text(row[part]) : <span class="quiet">–</span>),
  });
  const keys = by.map((key, at): Column<Row> => ({
    title: KEYS[key],
    kind: "name",
    cell: ({ keys: texts }) => {
      const text = texts[at];
      if (text === undefined) return at === 0 ? "Total" : "";
      return key === "queue" ? (
        <QueueName queue={text} />
      ) : key === "job" ? (
        <JobLink job={text} />
      ) : (
        text || <span class="quiet">None</span>
      );
    },
  }));
  const bar = (row: Row) =>
    row !== total && (
      <Bar
        whole={largest}
        parts={[
          [row.used_gpu_hours, "--accent"],
          [row.gpu_hours - row.used_gpu_hours, "--load-1"],
        ]}
      />
    );
  return (
    <div class="card">
      <Table
        rows={rows.slice(0, MOST_SHOWN)}
        total={rows.length > 1 ? total : undefined}
        columns={[
          ...keys,
          { title: "", kind: "text wide", cell: bar },
          { ...figure("GPU hours", "gpu_hours"), kind: "num" },
          { title: "Used", kind: "num", cell: (row) => percent(row.used_gpu_hours, row.measured_gpu_hours) },
          figure("kWh", "energy_kwh", (kwh) => amount(kwh, total.energy_kwh / 10)),
          has_carbon && figure("kg CO₂", "carbon_kg", (kg) => amount(kg, total.carbon_kg / 10)),
          has_prices && figure("Cost", "cost", (cost) => money(cost, "")),
          figure("Preempted", "preempted_gpu_hours"),
          figure("Faulted", "faulted_gpu_hours"),
        ]}
      />
      <div class="legend wide">
        {" "}
        <Swatch colour="--accent">Really used</Swatch>
        <Swatch colour="--load-1">Allocated besides</Swatch>
        {rows.length > MOST_SHOWN && <span class="quiet">The CSV has all {number(rows.length)} rows.</span>}
      </div>
    </div>
  );
}

function IdleJobs({ idle_jobs: jobs }: Report) {
  if (jobs.length === 0) return null;
  return (
    <Card title="Jobs that left their GPUs idle">
      <Table
        rows={jobs}
        columns={[
          { title: "Job", kind: "num", cell: ({ job }) => job },
          { title: "Name", kind: "name", cell: ({ job, name }) => <JobLink job={job}>{name}</JobLink> },
          { title: "User", kind: "wide", cell: ({ user }) => user },
          { title: "Queue", kind: "wide", cell: ({ queue }) => <QueueName queue={queue} /> },
          {
            title: "",
            kind: "text wide",
            cell: ({ idle_since }) =>
              idle_since !== null && `Still runs, idle for ${duration(now() - idle_since)}`,
          },
          {
            title: "Unused hours",
            kind: "num",
            cell: (job) => amount(job.idle_gpu_hours, jobs[0]?.idle_gpu_hours),
          },
          { title: "Used", kind: "num", cell: (job) => percent(job.utilization, 100) },
        ]}
      />
    </Card>
  );
}

async function download(path: string): Promise<void> {
  const href = URL.createObjectURL(await (await request(path)).blob());
  Object.assign(document.createElement("a"), { href, download: "usage.csv" }).click();
  URL.revokeObjectURL(href);
}

export function Usage() {
  const [by, setBy] = useSetting("by", "queue");
  const { queue, user } = Object.fromEntries(useAddress().query);
  const period = usePeriod("30d");
  const query = { by, queue, user, since: period.since, until: period.until };
  const report = useResource<Report>(withQuery("/v1/usage", query), {
    atMostEvery: Infinity,
    atLeastEvery: 60,
    lastSeconds: period.lastSeconds,
  });
  const action = useAction();
  const toggle = (key: string) => {
    const keys = by.split(",");
    setBy((keys.includes(key) ? keys.filter((each) => each !== key) : [...keys, key]).join(",") || key);
  };
  const save = () => action.run(() => download(withQuery("/v1/usage.csv", { ...query, ...pinned(period) })));
  return (
    <Page
      title="Usage"
      tools={
        <button aria-disabled={action.isBusy} onClick={save}>
          Download CSV
        </button>
      }
    >
      <div class="filters">
        <PeriodChooser usual="30d" />
        <Segments label="By" value={by} options={Object.entries(KEYS)} onChange={toggle} />
        <QueueFilter />
        <Toggle setting="user" on={useSite().user} label="Only mine" />
      </div>
      <Problem error={action.error} />
      <Loaded resource={report}>
        {(found) => (
          <>
            {found.rows.length === 0 ? (
              <Empty title="No such job ran in this period" />
            ) : (
              <>
                <Totals {...found} />
                <Rows {...found} />
                <IdleJobs {...found} />
              </>
            )}
            <Notes notes={found.notes} />
          </>
        )}
      </Loaded>
      <BudgetsCard />
    </Page>
  );
}
