import { useCallback, useEffect, useState } from "preact/hooks";
import { asRefusal, call, type Refusal } from "./client";
import { announce, onNews, useReconnections } from "./live";

export interface Resource<T> {
  data?: T;
  error?: Refusal;
  /** `data` is still that of the path before. */
  isStale: boolean;
  retry: () => void;
}

/** In seconds. */
interface Pace {
  /** After a change, but no more often than this. */
  atMostEvery?: number;
  /** Readings change without an event. */
  atLeastEvery?: number;
  /** Becomes `since` at each request: a period that ends now moves. */
  lastSeconds?: number;
}

/** Runs `load` now and then at that pace, one at a time. It says whether it has to be tried again soon. */
function keepLoading(
  load: () => Promise<boolean>,
  atMostEvery: number,
  atLeastEvery: number,
  signal: AbortSignal,
): void {
  let [isLoading, isOutdated, earliest, latest, timer] = [false, false, 0, 0, 0];
  const plan = () => {
    const due = isOutdated ? Math.min(earliest, latest) : latest;
    clearTimeout(timer);
    if (!isLoading && !document.hidden && Number.isFinite(due))
      timer = setTimeout(() => void run(), due - Date.now());
  };
  const run = async () => {
    if (signal.aborted) return;
    const began = Date.now();
    [isLoading, isOutdated] = [true, false];
    const mustRetry = await load();
    // A slow answer earns the server a longer rest.
    earliest = Date.now() + Math.max(atMostEvery * 1000, (Date.now() - began) * 5);
    latest = Date.now() + (mustRetry ? 2 : atLeastEvery) * 1000;
    isLoading = false;
    plan();
  };
  const outdate = () => {
    isOutdated = true;
    plan();
  };
  onNews("change", signal, outdate);
  onNews("connected", signal, outdate);
  document.addEventListener("visibilitychange", outdate, { signal });
  void run();
}

/** Keeps the answer to a GET fresh. */
export function useResource<T>(path: string, pace: Pace = {}): Resource<T> {
  const { atMostEvery = 1, atLeastEvery = 30, lastSeconds } = pace;
  const identity = `${path} ${lastSeconds}`;
  const [state, setState] = useState<{ of?: string; data?: T; error?: Refusal }>({});
  const [round, setRound] = useState(0);
  const reconnections = useReconnections();

  useEffect(() => {
    const stop = new AbortController();
    const load = async () => {
      const since = lastSeconds
        ? `${path.includes("?") ? "&" : "?"}since=${Math.floor(Date.now() / 1000 - lastSeconds)}`
        : "";
      try {
        setState({ of: identity, data: await call<T>(path + since, { signal: stop.signal }) });
        return false;
      } catch (thrown) {
        const error = asRefusal(thrown);
        // What was shown stays while the server is away.
        if (!stop.signal.aborted)
          setState((was) =>
            was.of === identity && was.data && error.isWorthRetrying ? was : { of: identity, error },
          );
        return error.isWorthRetrying;
      }
    };
    keepLoading(load, atMostEvery, atLeastEvery, stop.signal);
    return () => stop.abort();
  }, [path, identity, lastSeconds, atMostEvery, atLeastEvery, round, reconnections]);

  const retry = useCallback(() => setRound((count) => count + 1), []);
  const isStale = state.of !== identity;
  return { data: state.data, error: isStale ? undefined : state.error, isStale, retry };
}

export interface Action {
  isBusy: boolean;
  error?: Refusal;
  run: (work: () => Promise<unknown>) => void;
}

/** For what a person sets off: one at a time, with its refusal. */
export function useAction(): Action {
  const [state, setState] = useState<{ isBusy: boolean; error?: Refusal }>({ isBusy: false });
  const run = (work: () => Promise<unknown>) => {
    if (state.isBusy) return;
    setState({ isBusy: true });
    work().then(
      () => {
        setState({ isBusy: false });
        announce("change");
      },
      (thrown: unknown) => setState({ isBusy: false, error: asRefusal(thrown) }),
    );
  };
  return { ...state, run };
}

/** It is aborted when the view is left. */
export function useLifetime(): AbortSignal {
  const [lifetime] = useState(() => new AbortController());
  useEffect(() => () => lifetime.abort(), [lifetime]);
  return lifetime.signal;
}
