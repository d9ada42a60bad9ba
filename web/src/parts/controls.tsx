import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useAction } from "../api/hooks";
import { setQuery, useSetting } from "../router";
import { useSite } from "../site";
import { Problem } from "./states";

interface Chooser {
  label: string;
  value: string;
  /** Each value with what it is called. */
  options: (readonly [string, string])[];
  onChange: (value: string) => void;
}

export function Segments({ label, value, options, onChange }: Chooser) {
  return (
    <div class="segments" role="group" aria-label={label}>
      {options.map(([each, name]) => (
        <button type="button" aria-pressed={value.split(",").includes(each)} onClick={() => onChange(each)}>
          {name}
        </button>
      ))}
    </div>
  );
}

export function Select({ label, value, options, onChange }: Chooser) {
  return (
    <select aria-label={label} value={value} onChange={(event) => onChange(event.currentTarget.value)}>
      {options.map(([each, name]) => (
        <option value={each}>{name}</option>
      ))}
    </select>
  );
}

export function QueueFilter({ leavesOnly }: { leavesOnly?: boolean }) {
  const [queue, setQueue] = useSetting("queue");
  const site = useSite();
  const names = leavesOnly ? site.leaves : site.queues.map(({ name }) => name);
  if (names.length < 2 && !queue) return null;
  return (
    <Select
      label="Queue"
      value={queue}
      onChange={setQueue}
      options={[["", "All queues"], ...names.map((name) => [name, name] as const)]}
    />
  );
}

/** Sets `setting` to `on`, or to nothing. */
export function Toggle({ setting, on = "true", label }: { setting: string; on?: string; label: string }) {
  const [value, setValue] = useSetting(setting);
  return (
    <label class="toggle">
      <input
        type="checkbox"
        checked={value === on}
        onChange={(event) => setValue(event.currentTarget.checked ? on : "")}
      />
      {label}
    </label>
  );
}

/** Sets `search` after a pause in the typing. The key / goes here. */
export function Search({ label }: { label: string }) {
  const [search] = useSetting("search");
  const [typed, setTyped] = useState<string | null>(null);
  useEffect(() => {
    if (typed === null) return;
    const timer = setTimeout(() => {
      setQuery({ search: typed });
      setTyped(null);
    }, 200);
    return () => clearTimeout(timer);
  }, [typed]);
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      value={typed ?? search}
      onInput={(event) => setTyped(event.currentTarget.value)}
    />
  );
}

export function Pager({
  next,
  first,
  onward,
}: {
  next: string | number | null;
  first: string;
  onward: string;
}) {
  const [after] = useSetting("after");
  if (!after && next === null) return null;
  return (
    <div class="tools">
      <button disabled={!after} onClick={() => setQuery({}, "pushState")}>
        {first}
      </button>
      <button disabled={next === null} onClick={() => setQuery({ after: next }, "pushState")}>
        {onward}
      </button>
    </div>
  );
}

export function Field({
  label,
  help,
  children,
}: {
  label: string;
  help?: string;
  children: ComponentChildren;
}) {
  return (
    <label class="field">
      <span>{label}</span>
      {children}
      {help && <small>{help}</small>}
    </label>
  );
}

/** Stops the browser from sending the form, and gives its texts by name. */
export function valuesOf(event: Event): Record<string, string> {
  event.preventDefault();
  const form = new FormData((event.target as HTMLElement).closest("form") ?? undefined);
  return Object.fromEntries(
    [...form].map(([name, value]) => [name, typeof value === "string" ? value.trim() : ""]),
  );
}

interface Question {
  title: string;
  confirm: string;
  onConfirm: (values: Record<string, string>) => Promise<unknown>;
  onClose: () => void;
  children: ComponentChildren;
}

export function Dialog({ title, confirm, onConfirm, onClose, children }: Question) {
  const dialog = useRef<HTMLDialogElement>(null);
  const action = useAction();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const submit = (event: Event) => {
    const values = valuesOf(event);
    action.run(() => onConfirm(values).then(() => dialog.current?.close()));
  };
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <form class="stack" onSubmit={submit}>
        <h2>{title}</h2>
        {children}
        <Problem error={action.error} />
        <div class="tools">
          <button type="button" onClick={() => dialog.current?.close()}>
            Go back
          </button>
          <button class="danger" aria-disabled={action.isBusy}>
            {confirm}
          </button>
        </div>
      </form>
    </dialog>
  );
}
