import { jobPath, withQuery } from "../api/client";
import { useResource } from "../api/hooks";
import type { Api, Attempt, Job } from "../api/types";
import { Chart, type Line } from "../parts/chart";
import { Card } from "../parts/layout";
import { Empty, Loaded } from "../parts/states";
import { NodeLink } from "../router";
import { counted, ranges, sentence } from "../text";

type Point = Api<"GaugePoint">;

const MOST_SHOWN = 16;

function Charts({ points }: { points: Point[] }) {
  if (points.length === 0)
    return <Empty title="No readings">They come every few seconds from GPUs that report their load.</Empty>;
  const line = (label: string, gauge: keyof Point, colour: string, scale = 1): Line => ({
    label,
    colour,
    look: "filled",
    values: points.map(({ [gauge]: value }) => (value === null ? null : value / scale)),
  });
  const charts = [
    { unit: "%", top: 100, lines: [line("Busy", "utilization", "--accent")] },
    {
      unit: " GB/s",
      lines: [
        line("NVLink", "nvlink_rate", "--queue-4", 1e9),
        line("Network", "network_rate", "--queue-1", 1e9),
      ],
    },
    { unit: " GiB", lines: [line("Memory", "memory_bytes", "--queue-2", 2 ** 30)] },
    { unit: " W", lines: [line("Power", "watts", "--queue-3")] },
  ].map((chart) => ({
    ...chart,
    lines: chart.lines.filter(({ values }) => values.some((value) => value !== null)),
  }));
  return (
    <div class="charts">
      {charts.map(
        (chart) =>
          chart.lines[0] && (
            <Chart {...chart} label={chart.lines[0].label} height={130} times={points.map(({ at }) => at)} />
          ),
      )}
    </div>
  );
}

function Level({
  title,
  note,
  members,
}: {
  title: string;
  note?: string;
  members: [preact.ComponentChildren, string][];
}) {
  return (
    <div class="level">
      <h3>
        {title} <span class="quiet">{note}</span>
      </h3>
      <ul class="chips">
        {members.slice(0, MOST_SHOWN).map(([name, detail]) => (
          <li>
            {name} <span class="quiet">{detail}</span>
          </li>
        ))}
        {members.length > MOST_SHOWN && <li class="quiet">and {members.length - MOST_SHOWN} more</li>}
      </ul>
    </div>
  );
}

function Placement({ attempt, domains }: { attempt: Attempt; domains: Api<"SpannedDomain">[] }) {
  const tightness = (level: string) => {
    const extent = attempt.extent.find((each) => each.level === level);
    if (!extent) return "";
    return extent.domains > extent.fewest
      ? `${extent.domains}, where ${extent.fewest} could hold it`
      : `${extent.domains}, the fewest possible`;
  };
  const named = (noun: string, all: number[]) =>
    all.length === 0 ? "" : `${noun}${all.length > 1 ? "s" : ""} ${ranges(all)}`;
  return (
    <Card title="Placement">
      {[...new Set(domains.map(({ level }) => level))].map((level) => (
        <Level
          title={sentence(level)}
          note={tightness(level)}
          members={domains
            .filter((each) => each.level === level)
            .map(({ name, ranks }) => [name, named("rank", ranks)])}
        />
      ))}
      <Level
        title="Nodes"
        note={attempt.tasks.length > 1 ? counted(attempt.tasks.length, "rank") : ""}
        members={attempt.tasks.map(({ node, gpus }) => [<NodeLink node={node} />, named("GPU", gpus)])}
      />
    </Card>
  );
}

export function Gauges({ job, attempt: number }: { job: Job; attempt: number }) {
  const attempt = job.attempts[number - 1];
  const gauges = useResource<Api<"Gauges">>(withQuery(`${jobPath(job.ref)}/gauges`, { attempt: number }), {
    atMostEvery: Infinity,
    atLeastEvery: attempt?.end ? Infinity : 5,
  });
  if (!attempt) return null;
  const placement = <Placement attempt={attempt} domains={gauges.data?.domains ?? []} />;
  if (attempt.tasks.every(({ gpus }) => gpus.length === 0)) return placement;
  return (
    <div class="columns">
      <Card title="Each GPU, on average">
        <Loaded resource={gauges}>{({ points }) => <Charts points={points} />}</Loaded>
      </Card>
      {placement}
    </div>
  );
}
