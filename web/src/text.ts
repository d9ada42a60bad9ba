// Numbers and times, for people. The API's times are seconds since the epoch.

export const now = (): number => Date.now() / 1000;

const formats = [0, 1, 2, 3, 4].map(
  (digits) => new Intl.NumberFormat("en", { maximumFractionDigits: digits }),
);

export function number(value: number, digits = 2): string {
  return formats[digits]?.format(value) ?? String(value);
}

/** With the decimals that show three digits of `largest`, so that a column's points line up. */
export function amount(value: number, largest = value): string {
  const digits = largest > 0 ? Math.min(Math.max(2 - Math.floor(Math.log10(largest)), 0), 4) : 0;
  return value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
}

export function money(value: number, currency: string): string {
  return `${value.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 })} ${currency}`.trim();
}

export function percent(part: number, whole: number): string {
  return whole > 0 ? `${Math.round((100 * part) / whole)}%` : "–";
}

export function counted(count: number, noun: string): string {
  return `${number(count, 3)} ${noun}${count === 1 ? "" : "s"}`;
}

export function duration(seconds: number): string {
  const whole = Math.max(Math.round(seconds), 0);
  const parts: [number, string][] = [
    [Math.floor(whole / 86400), "d"],
    [Math.floor(whole / 3600) % 24, "h"],
    [Math.floor(whole / 60) % 60, "m"],
    [whole % 60, "s"],
  ];
  const first = parts.findIndex(([count]) => count > 0);
  const shown = parts.slice(first, first + 2).filter(([count]) => count > 0);
  return first < 0 ? "0s" : shown.map(([count, unit]) => `${count}${unit}`).join("\u00a0");
}

export function clock(time: number): string {
  const date = new Date(time * 1000);
  const isToday = date.toDateString() === new Date().toDateString();
  const day = isToday ? {} : ({ month: "short", day: "numeric" } as const);
  return date.toLocaleString(undefined, { ...day, hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
}

export function bytes(count: number): string {
  const power = Math.min(Math.max(Math.floor(Math.log2(count) / 10), 0), 4);
  return `${number(count / 1024 ** power, 1)}\u00a0${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** 0–3, 8. Requires: they rise. */
export function ranges(numbers: number[]): string {
  const runs: [number, number][] = [];
  for (const each of numbers) {
    const last = runs.at(-1);
    if (last?.[1] === each - 1) last[1] = each;
    else runs.push([each, each]);
  }
  return runs.map(([from, to]) => (from === to ? from : `${from}–${to}`)).join(", ");
}

/** The server writes for terminals, in lower case. */
export function sentence(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export const words = (name: string): string => name.replaceAll("_", " ");

/** Of a queue's quota or use. Where only models are named, their sum. */
export function gpusIn(amounts: Record<string, number | string>): number {
  const models = Object.entries(amounts).filter(([name]) => name.startsWith("gpus."));
  return Number(amounts.gpus ?? models.reduce((sum, [, count]) => sum + Number(count), 0));
}
