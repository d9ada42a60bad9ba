import { useEffect, useMemo, useState } from "preact/hooks";
import { asRefusal, jobPath, pause, type Refusal, request, withQuery } from "./client";
import { useReconnections } from "./live";

const MOST_SHOWN = 256 * 1024;
// eslint-disable-next-line no-control-regex
const ESCAPE_SEQUENCE = /\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\)|[ -/]*[0-~])/g;

export interface Output {
  text: string;
  isCut: boolean;
  error?: Refusal;
}

/** The end of one stream. It asks again and again, since a browser has too few connections to hold one open. */
class Tail {
  private readonly decoder = new TextDecoder();
  private raw = "";
  private offset = 0;
  private isCut = false;

  constructor(private readonly path: string) {}

  async readOn(signal: AbortSignal): Promise<void> {
    const response = await request(`${this.path}&offset=${this.offset}&last=${MOST_SHOWN}`, { signal });
    const bytes = await response.arrayBuffer();
    const start = Number(response.headers.get("Muster-Output-Offset"));
    const raw = (start > this.offset ? "" : this.raw) + this.decoder.decode(bytes, { stream: true });
    this.isCut ||= start > this.offset || raw.length > MOST_SHOWN;
    this.raw = raw.slice(-MOST_SHOWN);
    this.offset = start + bytes.byteLength;
  }

  /** As a terminal would leave it: without escape sequences, and with each progress bar in its last state. */
  shown(error?: Refusal): Output {
    const lines = this.raw.replace(ESCAPE_SEQUENCE, "").split("\n");
    return {
      text: lines.map((line) => line.split("\r").findLast((part) => part !== "") ?? "").join("\n"),
      isCut: this.isCut,
      error,
    };
  }
}

async function follow(
  tail: Tail,
  isOver: boolean,
  signal: AbortSignal,
  show: (output: Output) => void,
): Promise<void> {
  while (!signal.aborted) {
    const error = await tail.readOn(signal).then(() => undefined, asRefusal);
    if (signal.aborted) return;
    show(tail.shown(error?.code === "offline" ? undefined : error));
    if (isOver && !error?.isWorthRetrying) return;
    do await pause(1000);
    while (document.hidden && !signal.aborted);
  }
}

/** Undefined until the first answer. */
export function useOutput(
  job: string,
  task: { attempt: number; rank: number; stream: string },
  isOver: boolean,
): Output | undefined {
  const path = withQuery(`${jobPath(job)}/output`, task);
  const tail = useMemo(() => new Tail(path), [path]);
  const [state, setState] = useState<{ of: Tail; output: Output }>();
  const reconnections = useReconnections();
  useEffect(() => {
    const stop = new AbortController();
    void follow(tail, isOver, stop.signal, (output) => setState({ of: tail, output }));
    return () => stop.abort();
  }, [tail, isOver, reconnections]);
  return state?.of === tail ? state.output : undefined;
}
