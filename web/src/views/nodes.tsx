import { useResource } from "../api/hooks";
import type { Api } from "../api/types";
import { Pager, Search, Segments } from "../parts/controls";
import { Badge, Page } from "../parts/layout";
import { Empty, Loaded } from "../parts/states";
import { Table } from "../parts/table";
import { NodeLink, useSetting } from "../router";
import { useSite } from "../site";
import { counted, number, percent, ranges, sentence } from "../text";
import type { MapNode } from "./map_layout";
import { PoolsCard } from "./pools";

const PAGE = 100;

const FILTERS: Record<string, (node: MapNode) => boolean> = {
  all: () => true,
  trouble: (node) =>
    node.state === "down" || node.note !== "" || node.failed.length + node.degrading.length > 0,
  idle: ({ state }) => state === "idle",
  drained: ({ state }) => state === "drained" || state === "draining",
  down: ({ state }) => state === "down",
};

function troubleOf({ failed, degrading, note }: MapNode): string {
  return [
    failed.length > 0 && `GPU ${ranges(failed)} failed`,
    degrading.length > 0 && `GPU ${ranges(degrading)} degrading`,
    note,
  ]
    .filter(Boolean)
    .join("; ");
}

function loadOf({ load }: MapNode): string {
  const known = load.filter((each) => each >= 0);
  return percent(
    known.reduce((sum, each) => sum + each, 0),
    100 * known.length,
  );
}

function NodeTable({ atlas, nodes }: { atlas: Api<"Map">; nodes: MapNode[] }) {
  const site = useSite();
  const gpus = ({ queue }: MapNode) => (
    <span
      class="cells"
      role="img"
      aria-label={`${queue.filter((each) => each >= 0).length} of ${queue.length} allocated`}
    >
      {queue.map((each) => (
        <i style={{ background: `var(${each < 0 ? "--free" : site.colourOf(atlas.queues[each] ?? "")})` }} />
      ))}
    </span>
  );
  return (
    <div class="card">
      <Table
        rows={nodes}
        rowKey={({ name }) => name}
        columns={[
          { title: "Node", kind: "name", cell: ({ name }) => <NodeLink node={name} /> },
          { title: "State", cell: ({ state }) => <Badge state={state} /> },
          atlas.levels.length > 0 && {
            title: sentence(atlas.levels.join(" / ")),
            kind: "wide",
            cell: ({ domains }) => domains.join(" / "),
          },
          { title: "Model", kind: "wide", cell: ({ gpu_type }) => gpu_type },
          { title: "GPUs", cell: gpus },
          { title: "Busy", kind: "num", cell: loadOf },
          { title: "Note", kind: "text wide", cell: (node) => <div class="clamp">{troubleOf(node)}</div> },
        ]}
      />
    </div>
  );
}

export function Nodes() {
  const [show, setShow] = useSetting("show", "all");
  const search = useSetting("search")[0].trim().toLowerCase();
  const first = Number(useSetting("after")[0]) || 0;
  const resource = useResource<Api<"Map">>("/v1/map", { atMostEvery: 2, atLeastEvery: 10 });
  const matches = (node: MapNode) =>
    (!Object.hasOwn(FILTERS, show) || FILTERS[show]?.(node)) &&
    (!search ||
      [node.name, node.gpu_type, ...node.domains].some((text) => text.toLowerCase().includes(search)));
  return (
    <Page title="Nodes">
      <PoolsCard />
      <div class="filters">
        <Search label="Name, model or place" />
        <Segments
          label="Show"
          value={show}
          onChange={setShow}
          options={Object.keys(FILTERS).map((name) => [name, sentence(name)])}
        />
      </div>
      <Loaded resource={resource}>
        {(atlas) => {
          const nodes = atlas.nodes.filter(matches);
          if (nodes.length === 0)
            return <Empty title={atlas.nodes.length === 0 ? "No node has joined yet" : "No node matches"} />;
          return (
            <>
              <NodeTable atlas={atlas} nodes={nodes.slice(first, first + PAGE)} />
              <p class="quiet">
                {nodes.length > PAGE &&
                  `${number(first + 1)} to ${number(Math.min(first + PAGE, nodes.length))} of `}
                {counted(nodes.length, "node")}
              </p>
              <Pager next={first + PAGE < nodes.length ? first + PAGE : null} first="First" onward="Next" />
            </>
          );
        }}
      </Loaded>
    </Page>
  );
}
