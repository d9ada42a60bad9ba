import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { chunksOf, pause, request } from "./client";

// The server writes something every 15 seconds.
const LONGEST_SILENCE_MS = 35_000;

/** Has "change" whenever what the server holds may differ from what is shown. */
export const news = new EventTarget();

export function announceChange(): void {
  news.dispatchEvent(new Event("change"));
}

async function listen(signal: AbortSignal, onConnected: () => void): Promise<void> {
  const silence = new AbortController();
  const watch = () => setTimeout(() => silence.abort(), LONGEST_SILENCE_MS);
  let timer = watch();
  try {
    const response = await request("/v1/events?brief", { signal: AbortSignal.any([signal, silence.signal]) });
    onConnected();
    for await (const chunk of chunksOf(response)) {
      clearTimeout(timer);
      timer = watch();
      if (new TextDecoder().decode(chunk).includes("change")) announceChange();
    }
  } finally {
    clearTimeout(timer);
  }
}

/**
 * A browser has six connections for a server, so a page that nobody sees lets go of its own. That takes a layout
 * effect: a page that has been left is frozen before any other would run.
 */
export function useIsVisible(): boolean {
  const [isVisible, setVisible] = useState(!document.hidden);
  useEffect(() => {
    const note = () => setVisible(!document.hidden);
    document.addEventListener("visibilitychange", note);
    return () => document.removeEventListener("visibilitychange", note);
  }, []);
  return isVisible;
}

/** Follows the event stream. Returns since when the connection is lost, if it is. */
export function useConnection(): Date | null {
  const [lostAt, setLostAt] = useState<Date | null>(null);
  const isVisible = useIsVisible();
  useLayoutEffect(() => {
    if (!isVisible) return;
    const stop = new AbortController();
    let failures = 0;
    const connected = () => {
      failures = 0;
      setLostAt(null);
      announceChange();
    };
    void (async () => {
      while (!stop.signal.aborted) {
        await listen(stop.signal, connected).catch(() => undefined);
        if (!stop.signal.aborted) setLostAt((before) => before ?? new Date());
        await pause(Math.min(250 * 2 ** failures++, 4000));
      }
    })();
    return () => stop.abort();
  }, [isVisible]);
  return lostAt;
}
