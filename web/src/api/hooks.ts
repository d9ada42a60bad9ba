import { useCallback, useEffect, useState } from "preact/hooks";
import { asRefusal, call, type Refusal } from "./client";
import { announceChange, news } from "./live";

export interface Resource<T> {
  data?: T;
  error?: Refusal;
  /** `data` is still that of the path before. */
  isStale: boolean;
  retry: () => void;
}

interface Pace {
  /** After a change, but no more often than this. Never, if it is Infinity. */
  atMostEvery?: number;
  /** Readings change without an event. */
  atLeastEvery?: number;
  /** Added to the path at each request: a period that ends now moves. */
  lastSeconds?: number;
}

/** Keeps the answer to a GET fresh. Times are seconds. With a null path it asks for nothing. */
export function useResource<T>(path: string | null, pace: Pace = {}): Resource<T> {
  const { atMostEvery = 1, atLeastEvery = 30, lastSeconds } = pace;
  const identity = `${path} ${lastSeconds}`;
  const [state, setState] = useState<{ of?: string; data?: T; error?: Refusal }>({});
  const [round, setRound] = useState(0);

  useEffect(() => {
    if (path === null) return;
    const stop = new AbortController();
    let timer = 0;
    let restUntil = Infinity; // While a request is under way.
    let isOutdated = false;
    const loadIn = (ms: number) => {
      clearTimeout(timer);
      if (Number.isFinite(ms) && !stop.signal.aborted) timer = setTimeout(() => void load(), ms);
    };
    const load = async () => {
      if (document.hidden && restUntil !== Infinity) return loadIn(1000);
      const began = Date.now();
      const since = lastSeconds
        ? `${path.includes("?") ? "&" : "?"}since=${Math.floor(began / 1000 - lastSeconds)}`
        : "";
      let next = atLeastEvery * 1000;
      [restUntil, isOutdated] = [Infinity, false];
      try {
        setState({ of: identity, data: await call<T>(path + since, { signal: stop.signal }) });
      } catch (thrown) {
        if (stop.signal.aborted) return;
        const error = asRefusal(thrown);
        if (error.isWorthRetrying) next = 2000;
        // What was shown stays while the server is away.
        setState((was) =>
          was.of === identity && was.data && error.isWorthRetrying ? was : { of: identity, error },
        );
      }
      // A slow answer earns the server a longer rest.
      const rest = Math.max(atMostEvery * 1000, (Date.now() - began) * 5);
      restUntil = Math.min(Date.now() + rest, Number.MAX_SAFE_INTEGER);
      loadIn(isOutdated ? Math.min(rest, next) : next);
    };
    const changed = () => {
      isOutdated = true;
      if (restUntil < Number.MAX_SAFE_INTEGER) loadIn(restUntil - Date.now());
    };
    void load();
    news.addEventListener("change", changed);
    return () => {
      stop.abort();
      clearTimeout(timer);
      news.removeEventListener("change", changed);
    };
  }, [path, identity, lastSeconds, atMostEvery, atLeastEvery, round]);

  const retry = useCallback(() => setRound((count) => count + 1), []);
  const isStale = state.of !== identity;
  return {
    data: path === null ? undefined : state.data,
    error: isStale ? undefined : state.error,
    isStale,
    retry,
  };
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
        announceChange();
      },
      (thrown: unknown) => setState({ isBusy: false, error: asRefusal(thrown) }),
    );
  };
  return { ...state, run };
}
