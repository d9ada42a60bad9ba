import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { useSite } from "../site";
import { words } from "../text";

interface Titled {
  title: string;
  tools?: ComponentChildren;
  children: ComponentChildren;
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · muster`;
  }, [title]);
}

export function Page({ title, badge, tools, children }: Titled & { badge?: ComponentChildren }) {
  useTitle(title);
  return (
    <>
      <header class="heading">
        <h1>{title}</h1>
        {badge}
        <div class="tools">{tools}</div>
      </header>
      {children}
    </>
  );
}

export function Card({ title, tools, children }: Titled) {
  return (
    <section class="card" aria-label={title}>
      <header class="heading">
        <h2>{title}</h2>
        <div class="tools">{tools}</div>
      </header>
      {children}
    </section>
  );
}

export function Figure({
  label,
  value,
  note,
  isBad,
}: {
  label: string;
  value: string;
  note?: string;
  isBad?: boolean;
}) {
  return (
    <div class="figure">
      <span>{label}</span>
      <strong class={isBad ? "bad" : ""}>{value}</strong>
      <small>{note}</small>
    </div>
  );
}

/** Those without a value are left out. */
export function Facts({ facts }: { facts: Record<string, ComponentChildren> }) {
  return (
    <dl class="facts">
      {Object.entries(facts).map(([label, value]) =>
        value ? (
          <div>
            <dt>{label}</dt>
            <dd>{value}</dd>
          </div>
        ) : null,
      )}
    </dl>
  );
}

const TONES: Record<string, string[]> = {
  good: ["completed", "idle", "healthy", "open", "ready"],
  live: ["running", "busy", "starting", "updating"],
  warn: [
    "waiting",
    "draining",
    "drained",
    "recovering",
    "degrading",
    "preempted",
    "moved",
    "near",
    "stopping",
    "resized",
    "degraded",
    "unready",
  ],
  bad: ["failed", "timeout", "down", "node_failed", "spent", "refused", "halted"],
};

export function Badge({ state }: { state: string }) {
  const tone = Object.keys(TONES).find((each) => TONES[each]?.includes(state)) ?? "";
  return <span class={`badge ${tone}`}>{words(state)}</span>;
}

export function Swatch({ colour, children }: { colour: string; children: ComponentChildren }) {
  return (
    <span class="swatch">
      <i style={{ background: `var(${colour})` }} />
      {children}
    </span>
  );
}

export function QueueName({ queue }: { queue: string }) {
  return <Swatch colour={useSite().colourOf(queue)}>{queue}</Swatch>;
}

/** Parts of a whole, side by side. It repeats figures that stand beside it. */
export function Bar({ whole, parts, mark }: { whole: number; parts: [number, string][]; mark?: number }) {
  const share = (part: number) => `${whole > 0 ? Math.min((100 * part) / whole, 100) : 0}%`;
  return (
    <div class="bar" aria-hidden="true">
      {parts.map(([part, colour]) => (
        <i style={{ width: share(part), background: `var(${colour})` }} />
      ))}
      {mark ? <b style={{ left: share(mark) }} /> : null}
    </div>
  );
}
