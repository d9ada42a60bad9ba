import type { Api } from "./types";

const KEY = "muster-session";
// A connection can die without a word.
const PATIENCE_MS = 60_000;

/** What the server said, or with the code "offline" that it could not be asked. */
export class Refusal extends Error {
  constructor(
    readonly code: Api<"Error">["code"] | "offline",
    message: string,
    readonly hint = "",
  ) {
    super(message);
  }

  get isWorthRetrying(): boolean {
    return this.code === "offline" || this.code === "unavailable";
  }
}

export function asRefusal(error: unknown): Refusal {
  return error instanceof Refusal ? error : new Refusal("offline", "The server can't be reached");
}

/** Half of the session. The other half is a cookie that scripts can't read. */
export const sessionKey = {
  get: (): string | null => localStorage.getItem(KEY),
  /** Why it has ended, if not by signing out. */
  endedBy: undefined as Refusal | undefined,
  set(key: string | null, endedBy?: Refusal): void {
    sessionKey.endedBy = endedBy;
    if (key === null) localStorage.removeItem(KEY);
    else localStorage.setItem(KEY, key);
    dispatchEvent(new Event("storage"));
  },
};

export type Query = Record<string, string | number | boolean | null | undefined>;

/** Leaves out what is empty or false. */
export function withQuery(path: string, query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value !== "" && value !== false && value != null);
  const text = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return text ? `${path}?${text}` : path;
}

interface Options {
  method?: "POST" | "DELETE";
  body?: unknown;
  headers?: Record<string, string>;
  signal?: AbortSignal;
  /** It may take longer than PATIENCE_MS. */
  isLong?: boolean;
}

/** A path or a job's address may begin with a peer's name and a colon. This gives both parts. */
export function split(address: string): [cluster: string, rest: string] {
  const [, cluster = "", rest = address] = /^([\w.-]+):(.*)$/s.exec(address) ?? [];
  return [cluster, rest];
}

export const at = (cluster: string, rest: string | number): string =>
  cluster ? `${cluster}:${rest}` : String(rest);

/** So that all that takes a job's `ref` reaches the cluster that has it. */
function withAddresses(answer: { ref?: string; cluster?: string; jobs?: object[] }, asked: string): object {
  if (answer.jobs) return { ...answer, jobs: answer.jobs.map((job) => withAddresses(job, asked)) };
  if (answer.ref === undefined) return answer;
  const cluster = answer.cluster || (asked === "auto" ? "" : asked);
  return { ...answer, cluster, ref: at(cluster, answer.ref) };
}

export async function request(
  path: string,
  { method, body, headers, signal, isLong }: Options = {},
): Promise<Response> {
  const key = sessionKey.get();
  const [cluster, target] = split(path);
  const response = await fetch(target, {
    method,
    signal: isLong
      ? signal
      : AbortSignal.any([AbortSignal.timeout(PATIENCE_MS), ...(signal ? [signal] : [])]),
    cache: "no-store",
    body: body === undefined ? undefined : JSON.stringify(body),
    headers: { "Muster-Session": key ?? "none", ...(cluster && { "Muster-Cluster": cluster }), ...headers },
  });
  if (response.ok) return response;
  const { error } = (await response.json()) as Api<"Failure">;
  if (error.code === "unauthenticated" && key !== null && key === sessionKey.get() && path !== "/v1/session")
    sessionKey.set(null, new Refusal(error.code, "Your session has ended", "It has lapsed, or was revoked."));
  throw new Refusal(error.code, error.message, error.hint);
}

export async function call<Answer>(path: string, options?: Options): Promise<Answer> {
  const answer = (await (await request(path, options)).json()) as object;
  const [cluster] = split(path);
  return (cluster ? withAddresses(answer, cluster) : answer) as Answer;
}

export function post<Answer>(path: string, body: unknown = {}): Promise<Answer> {
  return call(path, { method: "POST", body });
}

export function pause(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

export function jobPath(address: string): string {
  const [cluster, ref] = split(address);
  return at(cluster, `/v1/jobs/${encodeURIComponent(ref)}`);
}

export const nodePath = (name: string): string => `/v1/nodes/${encodeURIComponent(name)}`;
