// What a view shows instead of its content: while it loads, when it fails, and when there is nothing.
import type { ComponentChildren } from "preact";
import type { Refusal } from "../api/client";
import type { Resource } from "../api/hooks";
import { sentence } from "../text";

/** The server puts commands in backquotes. */
export function Prose({ text }: { text: string }) {
  return (
    <>
      {sentence(text)
        .split(/`([^`]+)`/)
        .map((part, at) => (at % 2 === 1 ? <code>{part}</code> : part))}
    </>
  );
}

export function Problem({ error, retry }: { error?: Refusal; retry?: () => void }) {
  if (!error) return null;
  return (
    <div class="notice bad" role="alert">
      <div>
        <strong>
          <Prose text={error.message} />
        </strong>
        {error.hint && (
          <p>
            <Prose text={error.hint} />
          </p>
        )}
      </div>
      {retry && error.code !== "forbidden" && error.code !== "not_found" && (
        <button onClick={retry}>Try again</button>
      )}
    </div>
  );
}

export function Loading() {
  return (
    <div class="loading" role="status" aria-label="Loading">
      <i />
      <i />
      <i />
    </div>
  );
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

export function Loaded<T>({
  resource,
  children,
}: {
  resource: Resource<T>;
  children: (data: T) => ComponentChildren;
}) {
  if (resource.error) return <Problem error={resource.error} retry={resource.retry} />;
  if (resource.data === undefined) return <Loading />;
  return (
    <div class="stack" aria-busy={resource.isStale}>
      {children(resource.data)}
    </div>
  );
}

export function Notes({ notes }: { notes: string[] }) {
  return (
    <>
      {notes.map((note) => (
        <p class="quiet">
          <Prose text={note} />.
        </p>
      ))}
    </>
  );
}
