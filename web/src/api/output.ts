import { useLayoutEffect, useState } from "preact/hooks";
import { asRefusal, chunksOf, jobPath, pause, type Query, type Refusal, request, withQuery } from "./client";
import { useIsVisible } from "./live";

const MOST_SHOWN = 256 * 1024;

export interface Output {
  text: string;
  isCut: boolean;
  isOver: boolean;
  error?: Refusal;
}

/** As a terminal would leave it: without escape sequences, and with each progress bar in its last state. */
function asShown(raw: string): string {
  // eslint-disable-next-line no-control-regex
  const plain = raw.replace(/\x1b\[[0-9;?]*[A-Za-z]/g, "");
  return plain
    .split("\n")
    .map((line) => line.split("\r").findLast((part) => part !== "") ?? "")
    .join("\n");
}

async function follow(
  ref: string,
  task: Query,
  signal: AbortSignal,
  show: (output: Output) => void,
): Promise<void> {
  const decoder = new TextDecoder();
  let [raw, offset, isCut] = ["", 0, false];
  const tell = (isOver: boolean, error?: Refusal) =>
    signal.aborted || show({ text: asShown(raw), isCut, isOver, error });
  while (!signal.aborted) {
    try {
      const path = withQuery(`${jobPath(ref)}/output`, { ...task, offset, last: MOST_SHOWN, follow: true });
      const response = await request(path, { signal });
      const start = Number(response.headers.get("Muster-Output-Offset"));
      if (start > offset) [raw, offset, isCut] = ["", start, true];
      tell(false);
      for await (const chunk of chunksOf(response)) {
        offset += chunk.length;
        raw += decoder.decode(chunk, { stream: true });
        if (raw.length > MOST_SHOWN) [raw, isCut] = [raw.slice(-MOST_SHOWN), true];
        tell(false);
        // A job can write faster than a page can show. If we fall far behind, we skip ahead.
        await pause(50);
        if (chunk.length > MOST_SHOWN) throw new Error("behind");
      }
      tell(true);
      return;
    } catch (thrown) {
      const error = asRefusal(thrown);
      tell(!error.isWorthRetrying, thrown === error ? error : undefined);
      if (!error.isWorthRetrying) return;
      await pause(1000);
    }
  }
}

/** The end of one task's output, live. Undefined until the first answer. */
export function useOutput(ref: string, attempt: number, rank: number, stream: string): Output | undefined {
  const [output, setOutput] = useState<Output>();
  const isVisible = useIsVisible();
  useLayoutEffect(() => {
    if (!isVisible) return;
    const stop = new AbortController();
    setOutput(undefined);
    void follow(ref, { attempt, rank, stream }, stop.signal, setOutput);
    return () => stop.abort();
  }, [ref, attempt, rank, stream, isVisible]);
  return output;
}
