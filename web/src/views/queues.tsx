import { withQuery } from "../api/client";
import { useResource } from "../api/hooks";
import type { Api, Queue } from "../api/types";
import { BudgetsCard } from "../parts/budgets";
import { Search } from "../parts/controls";
import { HistoryCard } from "../parts/history";
import { Bar, Card, Page, QueueName, Swatch } from "../parts/layout";
import { Empty, Loaded, Notes } from "../parts/states";
import { Table } from "../parts/table";
import { link, useSetting } from "../router";
import { useSite } from "../site";
import { gpusIn, number } from "../text";

const MOST_SHOWN = 200;

function Tree({
  queues,
  chosen,
  choose,
}: {
  queues: Queue[];
  chosen: string;
  choose: (queue: string) => void;
}) {
  const { leaves } = useSite();
  const [search] = useSetting("search");
  const depths = new Map([["", -1]]);
  for (const { name, parent } of queues) depths.set(name, (depths.get(parent) ?? 0) + 1);
  const matching = queues.filter(({ name }) => name.toLowerCase().includes(search.trim().toLowerCase()));
  const scale = Math.max(...queues.map(({ used, guarantee }) => Math.max(gpusIn(used), gpusIn(guarantee))));
  const figure = (
    title: string,
    part: "used" | "guarantee" | "limit" | "borrowed" | "demand",
    kind = "num wide",
  ) => ({
    title,
    kind,
    cell: (queue: Queue) =>
      gpusIn(queue[part]) > 0 ? number(gpusIn(queue[part])) : <span class="quiet">–</span>,
  });
  const name = (queue: Queue) => (
    <button
      class="plain"
      style={{ marginLeft: 16 * (depths.get(queue.name) ?? 0) }}
      aria-pressed={queue.name === chosen}
      onClick={() => choose(queue.name)}
    >
      <QueueName queue={queue.name} />
    </button>
  );
  const bar = ({ used, borrowed, guarantee }: Queue) => (
    <Bar
      whole={scale}
      mark={gpusIn(guarantee)}
      parts={[
        [gpusIn(used) - gpusIn(borrowed), "--accent"],
        [gpusIn(borrowed), "--queue-4"],
      ]}
    />
  );
  const jobs = (state: string, part: "running" | "waiting") => (queue: Queue) =>
    leaves.includes(queue.name) && queue[part] > 0 ? (
      <a href={withQuery(link("jobs"), { queue: queue.name, state })}>{number(queue[part])}</a>
    ) : (
      number(queue[part])
    );
  if (matching.length === 0) return <Empty title="No queue matches" />;
  return (
    <>
      <Table
        rows={matching.slice(0, MOST_SHOWN)}
        rowKey={(queue) => queue.name}
        columns={[
          { title: "Queue", cell: name },
          { title: "", kind: "text", cell: bar },
          figure("GPUs", "used", "num"),
          figure("Guarantee", "guarantee"),
          figure("Borrowed", "borrowed"),
          figure("Limit", "limit"),
          figure("Demand", "demand", "num"),
          { title: "Running", kind: "num wide", cell: jobs("running", "running") },
          { title: "Waiting", kind: "num wide", cell: jobs("pending", "waiting") },
        ]}
      />
      <div class="legend">
        <Swatch colour="--accent">In use</Swatch>
        <Swatch colour="--queue-4">Borrowed</Swatch>
        <span class="quiet">The mark is the guarantee. Choose a queue to see it over time.</span>
        {matching.length > MOST_SHOWN && (
          <span class="quiet">A search finds the other {number(matching.length - MOST_SHOWN)}.</span>
        )}
      </div>
    </>
  );
}

export function Queues() {
  const list = useResource<Api<"QueueList">>("/v1/queues", { atMostEvery: 2 });
  const [chosen, choose] = useSetting("queue", list.data?.queues[0]?.name);
  return (
    <Page title="Queues">
      <Loaded resource={list}>
        {({ queues, warnings }) => (
          <>
            <HistoryCard queue={chosen} />
            <Card title="The tree" tools={queues.length > 20 && <Search label="Find a queue" />}>
              <Tree queues={queues} chosen={chosen} choose={choose} />
              <Notes notes={warnings} />
            </Card>
            <BudgetsCard />
          </>
        )}
      </Loaded>
    </Page>
  );
}
