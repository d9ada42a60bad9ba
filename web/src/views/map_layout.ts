// Where each node goes on the map. A node is a row of GPUs, a rack a column of nodes, and a zone a row of racks.
import type { Api } from "../api/types";

export type MapNode = Api<"MapNode">;

export interface Plot {
  node: MapNode;
  x: number;
  y: number;
}

export interface Layout {
  /** From one GPU to the next, in pixels. */
  pitch: number;
  height: number;
  plots: Plot[];
  labels: { text: string; x: number; y: number; width: number; isZone: boolean }[];
}

interface Rack {
  name: string;
  nodes: MapNode[];
}

export interface Zone {
  name: string;
  racks: Rack[];
  /** On a node, and in a rack. */
  mostGpus: number;
  mostNodes: number;
}

const PITCHES = [30, 26, 22, 19, 16, 14, 12, 10, 8, 6, 5, 4, 3, 2];
const TALLEST_RACK = 32;
const LABEL_HEIGHT = 20;
const collator = new Intl.Collator("en", { numeric: true });

function grouped(nodes: MapNode[], nameOf: (node: MapNode) => string): [string, MapNode[]][] {
  const groups = new Map<string, MapNode[]>();
  for (const node of nodes) {
    const name = nameOf(node);
    if (!groups.get(name)?.push(node)) groups.set(name, [node]);
  }
  return [...groups].sort(([a], [b]) => collator.compare(a, b));
}

function racksOf(members: MapNode[]): Rack[] {
  return grouped(members, ({ domains }) => domains.at(-1) ?? "").flatMap(([name, all]) => {
    const tallest = name
      ? TALLEST_RACK
      : Math.min(Math.max(Math.ceil(Math.sqrt(all.length)), 4), TALLEST_RACK);
    return Array.from({ length: Math.ceil(all.length / tallest) }, (_, at) => ({
      name,
      nodes: all.slice(at * tallest, (at + 1) * tallest),
    }));
  });
}

/** By the widest level and the narrowest. Nodes without GPUs are left out. */
export function zonesOf(nodes: MapNode[], levels: number): Zone[] {
  const withGpus = nodes.filter((node) => node.queue.length > 0);
  return grouped(withGpus, ({ domains }) => (levels > 1 ? (domains[0] ?? "") : "")).map(([name, members]) => {
    const racks = racksOf(members);
    const mostGpus = members.reduce((most, node) => Math.max(most, node.queue.length), 0);
    return {
      name,
      racks,
      mostGpus,
      mostNodes: racks.reduce((most, rack) => Math.max(most, rack.nodes.length), 0),
    };
  });
}

interface Trial {
  pitch: number;
  /** Into which a zone's racks are folded, at the least. */
  rows: number;
}

function arrange(zones: Zone[], width: number, { pitch, rows }: Trial, placesNodes: boolean): Layout {
  const layout: Layout = { pitch, height: 0, plots: [], labels: [] };
  const gap = Math.min(Math.max(pitch, 2), 16);
  const zoneGap = Math.min(gap * 4, 28);
  let [left, top] = [0, 0];
  for (const { name, racks, mostGpus, mostNodes } of zones) {
    const rackLabel = pitch >= 6 && racks.at(-1)?.name ? LABEL_HEIGHT : 0;
    const [rackWidth, rackHeight] = [pitch * mostGpus + gap, rackLabel + pitch * mostNodes + gap];
    if (rackWidth - gap > width && !placesNodes) return { ...layout, height: Infinity };
    const across = Math.max(
      Math.min(Math.ceil(racks.length / rows), Math.floor((width + gap) / rackWidth)),
      1,
    );
    if (left > 0 && left + across * rackWidth - gap > width) [left, top] = [0, layout.height + zoneGap / 2];
    const firstRow = top + (name ? LABEL_HEIGHT : 0);
    if (name) layout.labels.push({ text: name, x: left, y: top, width: across * rackWidth, isZone: true });
    for (const [at, rack] of placesNodes ? racks.entries() : []) {
      const [x, y] = [left + (at % across) * rackWidth, firstRow + Math.floor(at / across) * rackHeight];
      if (rackLabel) layout.labels.push({ text: rack.name, x, y, width: rackWidth - gap, isZone: false });
      rack.nodes.forEach((node, row) => layout.plots.push({ node, x, y: y + rackLabel + row * pitch }));
    }
    layout.height = Math.max(layout.height, firstRow + Math.ceil(racks.length / across) * rackHeight - gap);
    left += across * rackWidth - gap + zoneGap;
  }
  return layout;
}

/** With the largest GPUs that keep it within `height`, or else as low as it can be. */
export function layOut(zones: Zone[], width: number, height: number): Layout {
  const trials = PITCHES.flatMap((pitch) =>
    [1, 2, 3, 4].map((rows) => ({
      pitch,
      rows,
      height: arrange(zones, width, { pitch, rows }, false).height,
    })),
  );
  const best =
    trials.find((trial) => trial.height <= height) ?? trials.reduce((a, b) => (b.height < a.height ? b : a));
  return arrange(zones, width, best, true);
}
