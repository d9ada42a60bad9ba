import { withQuery } from "../api/client";
import { useResource } from "../api/hooks";
import type { Api } from "../api/types";
import { Card } from "../parts/layout";
import type { Period } from "../parts/period";
import { Empty, Loaded, Notes } from "../parts/states";
import { Table } from "../parts/table";
import { amount, duration, percent } from "../text";

type Flow = Api<"Flow">;

const TERMS: [string, (flow: Flow) => string][] = [
  ["Arrivals an hour", (flow) => amount(flow.arrivals_per_hour)],
  ["Mean time there", (flow) => duration(flow.mean_time)],
  ["Mean jobs there", (flow) => amount(flow.mean_jobs)],
  ["By Little's law", (flow) => amount(flow.predicted_jobs)],
  ["Its error", (flow) => (flow.error === null ? "–" : percent(flow.error, 1))],
  ["Mean GPUs", (flow) => amount(flow.mean_gpus)],
];

function verdictOn(what: string, { unsteady }: Flow): string {
  return unsteady.length === 0
    ? `${what} was steady, so the law can be relied on`
    : `${what} was not steady enough to predict anything: ${unsteady.join("; ")}`;
}

export function CapacityCard({ period: { lastSeconds, since, until } }: { period: Period }) {
  const report = useResource<Api<"Capacity">>(withQuery("/v1/capacity", { since, until }), {
    atMostEvery: Infinity,
    atLeastEvery: Infinity,
    lastSeconds,
  });
  return (
    <Card title="How the period went">
      <Loaded resource={report}>
        {({ line, system, notes }) =>
          system.arrivals + system.at_start === 0 ? (
            <Empty title="There were no jobs" />
          ) : (
            <>
              <Table
                rows={TERMS}
                columns={[
                  { title: "", kind: "text", cell: ([name]) => name },
                  { title: "In line", kind: "num", cell: ([, text]) => text(line) },
                  { title: "In all", kind: "num", cell: ([, text]) => text(system) },
                ]}
              />
              <Notes notes={[verdictOn("the line", line), verdictOn("the whole system", system), ...notes]} />
            </>
          )
        }
      </Loaded>
    </Card>
  );
}
