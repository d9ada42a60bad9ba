import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { pause, request } from "./client";

// The server writes something every 15 seconds.
const LONGEST_SILENCE_MS = 35_000;

type News = "change" | "lost" | "connected";

/** Has each kind of News as an event. */
const news = new EventTarget();
// A browser has six connections for a server, so one window listens for all.
const windows = new BroadcastChannel("muster-news");
windows.onmessage = ({ data }: MessageEvent<News>) => news.dispatchEvent(new Event(data));

export function announce(what: News): void {
  news.dispatchEvent(new Event(what));
  windows.postMessage(what);
}

async function listen(signal: AbortSignal, onConnected: () => void): Promise<void> {
  const silence = new AbortController();
  const watch = () => setTimeout(() => silence.abort(), LONGEST_SILENCE_MS);
  let timer = watch();
  try {
    const response = await request("/v1/events?brief", {
      signal: AbortSignal.any([signal, silence.signal]),
      isLong: true,
    });
    onConnected();
    const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
    for (let read = await reader?.read(); read && !read.done; read = await reader?.read()) {
      clearTimeout(timer);
      timer = watch();
      if (read.value.includes("change")) announce("change");
    }
  } finally {
    clearTimeout(timer);
  }
}

async function keepListening(signal: AbortSignal): Promise<void> {
  let failures = 0;
  const connected = () => {
    failures = 0;
    announce("connected");
  };
  while (!signal.aborted) {
    await listen(signal, connected).catch(() => undefined);
    if (signal.aborted) return;
    announce("lost");
    await pause(Math.min(250 * 2 ** failures++, 4000));
  }
}

/** Calls back on that news for as long as the signal lasts. */
export function onNews(what: News, signal: AbortSignal, callback: () => void): void {
  news.addEventListener(what, callback, { signal });
}

/** Follows the event stream while the page is seen. Returns since when the connection is lost, if it is. */
export function useLostSince(): number | null {
  const [lostAt, setLostAt] = useState<number | null>(null);
  const [isVisible, setVisible] = useState(!document.hidden);
  useEffect(() => {
    const stop = new AbortController();
    document.addEventListener("visibilitychange", () => setVisible(!document.hidden), {
      signal: stop.signal,
    });
    onNews("lost", stop.signal, () => setLostAt((before) => before ?? Date.now() / 1000));
    onNews("connected", stop.signal, () => setLostAt(null));
    return () => stop.abort();
  }, []);
  // A page that has been left is frozen before any other kind of effect would run.
  useLayoutEffect(() => {
    if (!isVisible) return;
    const stop = new AbortController();
    navigator.locks
      .request("muster-events", { signal: stop.signal }, () => keepListening(stop.signal))
      .catch(() => undefined);
    return () => stop.abort();
  }, [isVisible]);
  return lostAt;
}

/** Rises when a lost connection is back. Requests that were under way may then never be answered. */
export function useReconnections(): number {
  const [count, setCount] = useState(0);
  useEffect(() => {
    const stop = new AbortController();
    let wasLost = false;
    onNews("lost", stop.signal, () => (wasLost = true));
    onNews("connected", stop.signal, () => {
      if (wasLost) setCount((before) => before + 1);
      wasLost = false;
    });
    return () => stop.abort();
  }, []);
  return count;
}
