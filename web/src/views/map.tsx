import { useMemo } from "preact/hooks";
import { useResource } from "../api/hooks";
import type { Api } from "../api/types";
import { Segments, Select } from "../parts/controls";
import { Page, Swatch } from "../parts/layout";
import { Empty, Loaded } from "../parts/states";
import { useSetting } from "../router";
import { QUEUE_COLOURS, queueColour } from "../site";
import { MapCanvas, type Paint } from "./map_canvas";
import { type MapNode, zonesOf } from "./map_layout";

type Atlas = Api<"Map">;

interface Colouring {
  paint: Paint;
  /** Each colour with its meaning. */
  legend: [string, string][];
}

const LOADS = ["--load-0", "--load-1", "--load-2", "--load-3", "--load-4"];

const isOffline = ({ state }: MapNode) => state !== "idle" && state !== "busy";
const healthOf = (node: MapNode, gpu: number) =>
  node.failed.includes(gpu) ? "failed" : node.degrading.includes(gpu) ? "degrading" : "";
const unused = (node: MapNode, gpu: number) =>
  isOffline(node) || healthOf(node, gpu) ? "--offline" : "--free";
const UNUSED: Colouring["legend"] = [
  ["--free", "Free"],
  ["--offline", "Out of service"],
];

function byQueue({ queues }: Atlas): Colouring {
  const colours = queues.map((_, position) => queueColour(position));
  return {
    paint: (node, gpu) => colours[node.queue[gpu] ?? -1] ?? unused(node, gpu),
    legend: [
      ...queues.slice(0, QUEUE_COLOURS).map((queue, at): [string, string] => [queueColour(at), queue]),
      ...UNUSED,
    ],
  };
}

const BY_LOAD: Colouring = {
  paint: (node, gpu) => {
    const load = node.load[gpu] ?? -1;
    if (node.queue[gpu] === -1 && load < 5) return unused(node, gpu);
    return load < 0
      ? "--muted"
      : load < 5
        ? "--warn-fill"
        : (LOADS[Math.min(Math.floor(load / 20), 4)] ?? "");
  },
  legend: [
    ["--warn-fill", "Held but idle"],
    ...LOADS.map((colour, at): [string, string] => [colour, `To ${20 * at + 20}%`]),
    ["--muted", "No reading"],
    ...UNUSED,
  ],
};

const BY_HEALTH: Colouring = {
  paint: (node, gpu) =>
    ({ failed: "--bad", degrading: "--warn-fill", "": isOffline(node) ? "--offline" : "--sound" })[
      healthOf(node, gpu)
    ],
  legend: [
    ["--sound", "Healthy"],
    ["--warn-fill", "Degrading"],
    ["--bad", "Failed"],
    ["--offline", "Drained or down"],
  ],
};

function Drawing({ atlas, mode, zone }: { atlas: Atlas; mode: string; zone: string }) {
  const zones = useMemo(
    () =>
      zonesOf(
        zone ? atlas.nodes.filter(({ domains }) => domains[0] === zone) : atlas.nodes,
        atlas.levels.length,
      ),
    [atlas, zone],
  );
  const { paint, legend } = useMemo(
    () => (mode === "load" ? BY_LOAD : mode === "health" ? BY_HEALTH : byQueue(atlas)),
    [mode, atlas],
  );
  const describe = (node: MapNode, gpu: number) =>
    [
      `${[...node.domains, node.name].filter(Boolean).join(" / ")}, GPU ${gpu}`,
      node.gpu_type,
      atlas.queues[node.queue[gpu] ?? -1] ?? "no job",
      (node.load[gpu] ?? -1) >= 0 && `${node.load[gpu]}% busy`,
      healthOf(node, gpu),
      isOffline(node) && node.state,
      node.note,
    ]
      .filter(Boolean)
      .join(" · ");
  if (zones.length === 0) return <Empty title="There are no GPUs to show" />;
  return (
    <div class="card">
      <div class="legend">
        {legend.map(([colour, meaning]) => (
          <Swatch colour={colour}>{meaning}</Swatch>
        ))}
        {mode === "queue" && atlas.queues.length > QUEUE_COLOURS && (
          <span class="quiet">Further queues repeat these colours.</span>
        )}
      </div>
      <MapCanvas zones={zones} paint={paint} describe={describe} />
    </div>
  );
}

export function ClusterMap() {
  const [mode, setMode] = useSetting("colour", "queue");
  const [zone, setZone] = useSetting("in");
  const resource = useResource<Atlas>("/v1/map", { atMostEvery: 2, atLeastEvery: 10 });
  const zones = [...new Set(resource.data?.nodes.map(({ domains }) => domains[0] ?? ""))].filter(Boolean);
  const level = resource.data?.levels[0] ?? "";
  const tools = (
    <>
      {zones.length > 1 && (
        <Select
          label={level}
          value={zone}
          onChange={setZone}
          options={[["", `Every ${level}`], ...zones.map((name) => [name, name] as const)]}
        />
      )}
      <Segments
        label="Colour by"
        value={mode}
        onChange={setMode}
        options={[
          ["queue", "Queue"],
          ["load", "Load"],
          ["health", "Health"],
        ]}
      />
    </>
  );
  return (
    <Page title="Map" tools={tools}>
      <Loaded resource={resource}>{(atlas) => <Drawing atlas={atlas} mode={mode} zone={zone} />}</Loaded>
    </Page>
  );
}
