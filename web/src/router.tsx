import { type ComponentChildren, createContext } from "preact";
import { useContext, useEffect, useState } from "preact/hooks";
import { at, type Query, split, withQuery } from "./api/client";

const HOME = "/console";

/** Each part is escaped: link("jobs", "12"). */
export function link(...parts: (string | number)[]): string {
  return `${HOME}/${parts.map(encodeURIComponent).join("/")}`;
}

export function go(href: string, how: "pushState" | "replaceState" = "pushState"): void {
  history[how](null, "", href);
  if (how === "pushState") scrollTo(0, 0);
  dispatchEvent(new PopStateEvent("popstate"));
}

function decoded(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

export function useAddress(): { parts: string[]; query: URLSearchParams } {
  const [, setHref] = useState(location.href);
  useEffect(() => {
    const note = () => setHref(location.href);
    addEventListener("popstate", note);
    return () => removeEventListener("popstate", note);
  }, []);
  const parts = location.pathname.slice(HOME.length).split("/").filter(Boolean).map(decoded);
  return { parts, query: new URLSearchParams(location.search) };
}

export function setQuery(changes: Query, how: "pushState" | "replaceState" = "replaceState"): void {
  // A page belongs to the filters under which it was reached.
  const kept = { ...Object.fromEntries(new URLSearchParams(location.search)), after: "" };
  go(withQuery(location.pathname, { ...kept, ...changes }), how);
}

/** A view's setting, which lives in its address so that a link shows the same. */
export function useSetting(name: string, otherwise = ""): [string, (value: string) => void] {
  const value = useAddress().query.get(name) ?? otherwise;
  return [value, (next) => setQuery({ [name]: next === otherwise ? "" : next })];
}

/** Turns plain clicks on the console's own links into changes of view. */
export function followLinks(event: MouseEvent): void {
  const href = (event.target as Element).closest("a")?.getAttribute("href");
  if (!href?.startsWith(HOME) || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  go(href);
}

/** The peer whose jobs and nodes a part of the page names. */
export const PeerContext = createContext("");

export function JobLink({ job, children }: { job: string | number; children?: ComponentChildren }) {
  const peer = useContext(PeerContext);
  const [cluster, ref] = split(String(job));
  return <a href={link("jobs", at(cluster || peer, ref))}>{children ?? job}</a>;
}

export function NodeLink({ node }: { node: string }) {
  return useContext(PeerContext) ? <>{node}</> : <a href={link("nodes", node)}>{node}</a>;
}
