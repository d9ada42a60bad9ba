import { useEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { clock, number } from "../text";
import { type Palette, usePalette } from "../theme";
import { Swatch } from "./layout";
import { useWidth } from "./width";

export interface Line {
  label: string;
  colour: string;
  values: (number | null)[];
  look?: "filled" | "dashed";
}

interface Look {
  height?: number;
  /** The least that the scale goes up to. */
  top?: number;
  unit?: string;
  isStepped?: boolean;
}

interface Props extends Look {
  label: string;
  times: number[];
  lines: Line[];
  /** Which point the legend shows unless the pointer chooses one: the last, or the first of a forecast. */
  restAt?: number;
}

function tickLabels(_: uPlot, ticks: number[], _axis: number, _space: number, step: number): string[] {
  const parts: Intl.DateTimeFormatOptions =
    step >= 86400
      ? { month: "short", day: "numeric" }
      : {
          weekday: step >= 6 * 3600 ? "short" : undefined,
          hour: "2-digit",
          minute: "2-digit",
          second: step < 60 ? "2-digit" : undefined,
          hourCycle: "h23",
        };
  return ticks.map((tick) => new Date(tick * 1000).toLocaleString(undefined, parts));
}

function optionsFor(
  lines: Omit<Line, "values">[],
  look: Look,
  palette: Palette,
): Omit<uPlot.Options, "width"> {
  const axis = { stroke: palette("--muted"), font: "11px system-ui, sans-serif", ticks: { show: false } };
  const short = (value: number) => (value >= 10_000 ? `${number(value / 1000)}k` : number(value));
  return {
    height: look.height ?? 200,
    padding: [8, 20, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, points: { show: false } },
    scales: { y: { range: (_, _least, most) => [0, Math.max((most ?? 0) * 1.05, look.top ?? 1)] } },
    axes: [
      { ...axis, size: 26, space: 64, grid: { show: false }, values: tickLabels },
      {
        ...axis,
        size: 44,
        grid: { stroke: palette("--line"), width: 1 },
        values: (_, ticks) => ticks.map(short),
      },
    ],
    series: [
      {},
      ...lines.map(({ colour, look: kind }) => ({
        stroke: palette(colour),
        width: 1.75,
        points: { show: (plot: uPlot) => plot.data[0].length < 2 },
        fill: kind === "filled" ? palette(colour).replace(")", ", 0.14)") : undefined,
        dash: kind === "dashed" ? [5, 4] : undefined,
        paths: look.isStepped ? uPlot.paths.stepped?.({ align: 1 }) : undefined,
      })),
    ],
  };
}

export function Chart({ label, times, lines, restAt = -1, ...look }: Props) {
  const box = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>();
  const width = useWidth(box);
  const palette = usePalette();
  const [pointed, setPointed] = useState<number | null>(null);
  const design = JSON.stringify([lines.map((line) => ({ ...line, values: undefined })), look]);

  useEffect(() => {
    if (!box.current || width === 0) return;
    const hooks = { setCursor: [(each: uPlot) => setPointed(each.cursor.idx ?? null)] };
    const options = optionsFor(...(JSON.parse(design) as [Line[], Look]), palette);
    const made = (plot.current = new uPlot({ ...options, width, hooks }, undefined, box.current));
    return () => made.destroy();
  }, [design, width, palette]);
  useEffect(
    () => plot.current?.setData([times, ...lines.map((line) => line.values)]),
    [times, lines, design, width, palette],
  );

  const shown = (line: Line) => {
    const value = line.values.at(pointed ?? restAt);
    return value == null ? "–" : number(value, 1) + (look.unit ?? "");
  };
  return (
    <figure class="chart" aria-label={label}>
      <figcaption class="legend">
        {lines.map((line) => (
          <Swatch colour={line.colour}>
            {line.label} <b>{shown(line)}</b>
          </Swatch>
        ))}
        {pointed !== null && <span class="quiet">{clock(times[pointed] ?? 0)}</span>}
      </figcaption>
      <div ref={box} style={{ height: look.height ?? 200 }} />
    </figure>
  );
}
