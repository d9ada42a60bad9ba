import { useSetting } from "../router";
import { Select } from "./controls";

const NAMES = {
  "1h": "The last hour",
  "24h": "The last 24 hours",
  "7d": "The last 7 days",
  "30d": "The last 30 days",
  month: "This month",
  "last-month": "Last month",
  dates: "Between dates",
};
const SECONDS: Record<string, number> = { "1h": 3600, "24h": 86400, "7d": 7 * 86400, "30d": 30 * 86400 };

export interface Period {
  /** For one that ends now, instead of its ends. */
  lastSeconds?: number;
  since?: number;
  until?: number;
}

/** Days and months are UTC's, as budgets' are. The last of two dates is included. */
export function usePeriod(usual: string): Period {
  const [name] = useSetting("period", usual);
  const [[from], [to]] = [useSetting("from"), useSetting("to")];
  const today = new Date();
  const month = (later: number) => Date.UTC(today.getUTCFullYear(), today.getUTCMonth() + later) / 1000;
  if (name === "month") return { since: month(0) };
  if (name === "last-month") return { since: month(-1), until: month(0) };
  if (name !== "dates") return { lastSeconds: SECONDS[Object.hasOwn(SECONDS, name) ? name : usual] };
  return {
    since: Math.max(Date.parse(from) / 1000, 0) || undefined,
    until: Math.max(Date.parse(to) / 1000 + 86400, 0) || undefined,
  };
}

/** With both ends as they are now. */
export function pinned({ lastSeconds, since, until }: Period): { since?: number; until?: number } {
  return { since: lastSeconds ? Math.floor(Date.now() / 1000 - lastSeconds) : since, until };
}

function DateSetting({ name, label }: { name: string; label: string }) {
  const [date, setDate] = useSetting(name);
  return (
    <input
      type="date"
      aria-label={label}
      value={date}
      onChange={(event) => setDate(event.currentTarget.value)}
    />
  );
}

export function PeriodChooser({ usual }: { usual: string }) {
  const [name, setName] = useSetting("period", usual);
  return (
    <>
      <Select label="Period" value={name} options={Object.entries(NAMES)} onChange={setName} />
      {name === "dates" && (
        <>
          <DateSetting name="from" label="First day" />
          <DateSetting name="to" label="Last day" />
        </>
      )}
    </>
  );
}
