import type { Api } from "../api/types";
import { link } from "../router";

type Member = Api<"PipelineNode">;

const [WIDTH, HEIGHT, GAP, ROW_GAP] = [220, 46, 56, 14];
// A larger sweep is one box.
const LARGEST_SWEEP = 6;
const KINDS = ["after", "after_failure", "after_any"] as const;
const GRAVEST_FIRST = ["failed", "timeout", "running", "waiting", "cancelled", "completed", "skipped"];

interface Box {
  title: string;
  members: Member[];
  from: Map<Box, (typeof KINDS)[number]>;
  column: number;
  row: number;
}

export function stateOf({ state, skipped }: Member): string {
  return skipped ? "skipped" : state === "pending" ? "waiting" : state;
}

/** Each box is one column to the right of the last that it waits for. */
function layOut(members: Member[]): Box[] {
  const sizes = new Map<string, number>();
  for (const { name } of members) sizes.set(name, (sizes.get(name) ?? 0) + 1);
  const boxes = new Map<string, Box>();
  const boxOf: Box[] = [];
  for (const member of members) {
    const title = (sizes.get(member.name) ?? 0) > LARGEST_SWEEP ? member.name : member.label;
    const box: Box = boxes.get(title) ?? { title, members: [], from: new Map(), column: 0, row: 0 };
    boxes.set(title, box);
    boxOf.push(box);
    box.members.push(member);
    for (const kind of KINDS) {
      for (const other of member[kind].flatMap((position) => boxOf[position] ?? [])) {
        box.from.set(other, kind);
        box.column = Math.max(box.column, other.column + 1);
      }
    }
  }
  const heights: number[] = [];
  for (const box of boxes.values()) heights[box.column] = (box.row = heights[box.column] ?? 0) + 1;
  const tallest = Math.max(...heights.filter(Boolean));
  for (const box of boxes.values()) box.row += (tallest - (heights[box.column] ?? 0)) / 2;
  return [...boxes.values()];
}

const left = (box: Box) => box.column * (WIDTH + GAP);
const top = (box: Box) => box.row * (HEIGHT + ROW_GAP);

function curve(from: Box, to: Box): string {
  const [y1, y2] = [top(from) + HEIGHT / 2, top(to) + HEIGHT / 2];
  const middle = left(to) - GAP / 2;
  return `M${left(from) + WIDTH},${y1} C${middle},${y1} ${middle},${y2} ${left(to)},${y2}`;
}

function Drawn({ box }: { box: Box }) {
  const states = box.members.map(stateOf);
  const present = GRAVEST_FIRST.filter((state) => states.includes(state));
  const counted = (state: string) => `${states.filter((each) => each === state).length} ${state}`;
  const shown = box.members.find((member) => stateOf(member) === present[0]);
  return (
    <a
      class={present[0]}
      href={link("jobs", shown?.job ?? "")}
      title={box.title}
      style={{ left: left(box), top: top(box), width: WIDTH, height: HEIGHT }}
    >
      <strong>{box.title}</strong>
      <small>{states.length === 1 ? states[0] : present.map(counted).join(", ")}</small>
    </a>
  );
}

export function PipelineGraph({ members }: { members: Member[] }) {
  const boxes = layOut(members);
  const size = { width: Math.max(...boxes.map(left)) + WIDTH, height: Math.max(...boxes.map(top)) + HEIGHT };
  return (
    <>
      <div class="scroller">
        <div class="graph" style={size}>
          <svg {...size} aria-hidden="true">
            {boxes.flatMap((box) =>
              [...box.from].map(([from, kind]) => <path class={kind} d={curve(from, box)} />),
            )}
          </svg>
          {boxes.map((box) => (
            <Drawn key={box.title} box={box} />
          ))}
        </div>
      </div>
      <p class="quiet">
        A whole line waits for success, a dashed one for a failure, and a dotted one for either.
      </p>
    </>
  );
}
