import type { ComponentChildren } from "preact";
import { withQuery } from "../api/client";
import { useResource } from "../api/hooks";
import type { Api } from "../api/types";
import { Chart } from "../parts/chart";
import { QueueFilter, Segments, Toggle } from "../parts/controls";
import { Card, Page, QueueName } from "../parts/layout";
import { Empty, Loaded } from "../parts/states";
import { JobLink, useAddress, useSetting } from "../router";
import { QUEUE_COLOURS, useSite } from "../site";
import { clock, counted, duration } from "../text";

type Outlook = Api<"Timeline">;

interface Lane {
  label: ComponentChildren;
  size: string;
  start: number | null;
  end: number | null;
  colour: string;
  isPlanned: boolean;
}

const AHEAD = [
  ["1h", "1h"],
  ["6h", "6h"],
  ["24h", "24h"],
  ["7d", "7d"],
] as const;
const PAST = 0.125; // Of the future, shown before now.

function spanText({ start, end, isPlanned }: Lane): string {
  if (start === null) return "when jobs without a time limit end";
  return `${isPlanned ? `from ${clock(start)}, ` : ""}${end === null ? "no time limit" : `until ${clock(end)}`}`;
}

function Lanes({ title, lanes, now, ahead }: { title: string; lanes: Lane[]; now: number; ahead: number }) {
  const place = (time: number) =>
    Math.min(Math.max((100 * ((time - now) / ahead + PAST)) / (1 + PAST), 0), 100);
  if (lanes.length === 0) return null;
  return (
    <Card title={title}>
      <ul class="lanes" style={{ "--now": `${place(now)}%` }}>
        <li aria-hidden="true" class="scale">
          <span />
          <span />
          <div>
            {[0, 0.25, 0.5, 0.75].map((part) => (
              <small style={{ left: `${place(now + part * ahead)}%` }}>
                {part ? `+${duration(part * ahead)}` : "Now"}
              </small>
            ))}
          </div>
        </li>
        {lanes.map((lane) => {
          const [from, to] = [place(lane.start ?? Infinity), place(lane.end ?? Infinity)];
          return (
            <li>
              <span class="name">{lane.label}</span>
              <span class="num quiet">{lane.size}</span>
              <div title={spanText(lane)}>
                {from < 100 && (
                  <i
                    class={`${lane.isPlanned ? "planned" : ""} ${lane.end === null ? "open" : ""}`}
                    style={{ left: `${from}%`, width: `${to - from}%`, color: `var(${lane.colour})` }}
                  />
                )}
                <small class={from < 100 ? "unseen" : "later"}>{spanText(lane)}</small>
              </div>
            </li>
          );
        })}
      </ul>
    </Card>
  );
}

function Future({ outlook, reservations }: { outlook: Outlook; reservations: Api<"Reservation">[] }) {
  const site = useSite();
  const { at, bars, times, more } = outlook;
  const span = { now: at, ahead: (times.at(-1) ?? at) - at };
  const jobs = (areRunning: boolean): Lane[] =>
    bars
      .filter((bar) => bar.is_running === areRunning)
      .map((bar) => ({
        ...bar,
        label: <JobLink job={bar.job}>{bar.name}</JobLink>,
        size: counted(bar.gpus, "GPU"),
        colour: site.colourOf(bar.queue),
        isPlanned: !areRunning,
      }));
  const booked = reservations.map((each): Lane => ({
    ...each,
    label: each.name,
    size: counted(each.parts.length, "node"),
    colour: "--muted",
    isPlanned: true,
  }));
  if (bars.length + booked.length === 0) return <Empty title="Nothing runs, and nothing is reserved" />;
  const reserved = [...jobs(false), ...booked].sort(
    (a, b) => (a.start ?? Number.MAX_VALUE) - (b.start ?? Number.MAX_VALUE),
  );
  return (
    <>
      <Card title="GPUs held, if jobs run to their limits">
        <Chart
          label="GPUs held"
          times={times}
          restAt={0}
          height={160}
          isStepped
          lines={[
            { label: "Running", colour: "--accent", look: "filled", values: outlook.running },
            {
              label: "With reserved starts",
              colour: "--warn",
              values: outlook.running.map((gpus, step) => gpus + (outlook.reserved[step] ?? 0)),
            },
          ]}
        />
      </Card>
      <div class="legend">
        {[...new Set(bars.map(({ queue }) => queue))].slice(0, QUEUE_COLOURS).map((queue) => (
          <QueueName queue={queue} />
        ))}
      </div>
      <Lanes title="Reserved" lanes={reserved} {...span} />
      <Lanes title="Running" lanes={jobs(true)} {...span} />
      {more > 0 && (
        <p class="quiet">
          The chart also counts {counted(more, "smaller job")}. A filter brings them into the list.
        </p>
      )}
    </>
  );
}

export function Timeline() {
  const [ahead, setAhead] = useSetting("ahead", "6h");
  const { queue, user } = Object.fromEntries(useAddress().query);
  const outlook = useResource<Outlook>(withQuery("/v1/timeline", { ahead, queue, user }), { atMostEvery: 2 });
  const booked = useResource<Api<"ReservationList">>("/v1/reservations", { atMostEvery: 10 }).data;
  return (
    <Page title="Timeline">
      <div class="filters">
        <Segments label="Ahead" value={ahead} options={[...AHEAD]} onChange={setAhead} />
        <QueueFilter />
        <Toggle setting="user" on={useSite().user} label="Only mine" />
      </div>
      <Loaded resource={outlook}>
        {(found) => <Future outlook={found} reservations={booked?.reservations ?? []} />}
      </Loaded>
    </Page>
  );
}
