import { withQuery } from "../api/client";
import { useResource } from "../api/hooks";
import type { Api } from "../api/types";
import { useSetting } from "../router";
import { Chart, type Line } from "./chart";
import { Segments } from "./controls";
import { Card } from "./layout";
import { Empty, Loaded } from "./states";

type Point = Api<"HistoryPoint">;

const HOURS = [
  ["1", "1h"],
  ["24", "24h"],
  ["168", "7d"],
  ["720", "30d"],
] as const;

function linesOf(points: Point[], queue: string): Line[] {
  const line = (label: string, part: keyof Point, colour: string, look?: Line["look"]): Line => ({
    label,
    colour,
    look,
    values: points.map((point) => point[part]),
  });
  const lines = [line("Allocated", "used", "--accent", "filled"), line("Waiting for", "demand", "--warn")];
  const further = queue
    ? [line("Borrowed", "borrowed", "--queue-4"), line("Guarantee", "guarantee", "--muted", "dashed")]
    : [line("Really busy", "busy", "--good")];
  return [...lines, ...further.filter(({ values }) => values.some(Boolean))];
}

/** Of a queue, or with no name of the cluster. */
export function HistoryCard({ queue }: { queue: string }) {
  const [hours, setHours] = useSetting("hours", "1");
  const history = useResource<Api<"History">>(withQuery("/v1/history", { queue }), {
    atMostEvery: 5,
    atLeastEvery: 10,
    lastSeconds: 3600 * (Number(hours) || 1),
  });
  const title = queue ? `GPUs of ${queue}` : "GPUs over time";
  return (
    <Card
      title={title}
      tools={<Segments label="Period" value={hours} options={[...HOURS]} onChange={setHours} />}
    >
      <Loaded resource={history}>
        {({ points }) =>
          points.length < 2 ? (
            <Empty title="Nothing on record yet">A sample is taken every ten seconds.</Empty>
          ) : (
            <Chart
              label={title}
              times={points.map(({ at }) => at)}
              lines={linesOf(points, queue)}
              isStepped
            />
          )
        }
      </Loaded>
    </Card>
  );
}
