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

/** By the widest level and the narrowest. Nodes without GPUs are left out. */
export function zonesOf(nodes: MapNode[], levels: number): Zone[] {
  const withGpus = nodes.filter((node) => node.queue.length > 0);
  return grouped(withGpus, ({ domains }) => (levels > 1 ? (domains[0] ?? "") : "")).map(
    ([name, members]) => ({
      name,
      racks: grouped(members, ({ domains }) => domains.at(-1) ?? "").flatMap(([rack, all]) => {
        const tallest = rack
          ? TALLEST_RACK
          : Math.min(Math.max(Math.ceil(Math.sqrt(all.length)), 4), TALLEST_RACK);
        return Array.from({ length: Math.ceil(all.length / tallest) }, (_, at) => ({
          name: rack,
          nodes: all.slice(at * tallest, (at + 1) * tallest),
        }));
      }),
    }),
  );
}

function arrange(zones: Zone[], width: number, pitch: number, placesNodes: boolean): Layout {
  const layout: Layout = { pitch, height: 0, plots: [], labels: [] };
  const gap = Math.min(Math.max(pitch, 2), 16);
  const zoneGap = Math.min(gap * 4, 28);
  let [left, top] = [0, 0];
  for (const zone of zones) {
    const rackLabel = pitch >= 6 && zone.racks.some(({ name }) => name) ? LABEL_HEIGHT : 0;
    const rackWidth =
      pitch *
        Math.max(...zone.racks.map(({ nodes }) => Math.max(...nodes.map(({ queue }) => queue.length)))) +
      gap;
    const rackHeight = rackLabel + pitch * Math.max(...zone.racks.map(({ nodes }) => nodes.length)) + gap;
    const across = Math.max(Math.min(zone.racks.length, Math.floor((width + gap) / rackWidth)), 1);
    if (rackWidth - gap > width) layout.height = Infinity;
    if (left > 0 && left + across * rackWidth - gap > width) [left, top] = [0, layout.height + zoneGap / 2];
    const firstRow = top + (zone.name ? LABEL_HEIGHT : 0);
    if (zone.name)
      layout.labels.push({ text: zone.name, x: left, y: top, width: across * rackWidth, isZone: true });
    for (const [at, rack] of placesNodes ? zone.racks.entries() : []) {
      const [x, y] = [left + (at % across) * rackWidth, firstRow + Math.floor(at / across) * rackHeight];
      if (rackLabel) layout.labels.push({ text: rack.name, x, y, width: rackWidth - gap, isZone: false });
      rack.nodes.forEach((node, row) => layout.plots.push({ node, x, y: y + rackLabel + row * pitch }));
    }
    layout.height = Math.max(
      layout.height,
      firstRow + Math.ceil(zone.racks.length / across) * rackHeight - gap,
    );
    left += across * rackWidth - gap + zoneGap;
  }
  return layout;
}

/** With the largest GPUs that keep it within `height`, or else the smallest. */
export function layOut(zones: Zone[], width: number, height: number): Layout {
  const pitch = PITCHES.find((each) => arrange(zones, width, each, false).height <= height) ?? 2;
  return arrange(zones, width, pitch, true);
}
