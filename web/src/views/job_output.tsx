import { useLayoutEffect, useRef } from "preact/hooks";
import { type Output, useOutput } from "../api/output";
import type { Job } from "../api/types";
import { Segments, Select } from "../parts/controls";
import { Card } from "../parts/layout";
import { Empty, Loading, Problem } from "../parts/states";
import { useSetting } from "../router";

/** Stays at the end, unless the reader has scrolled away from it. */
function Screen({ output }: { output: Output }) {
  const screen = useRef<HTMLPreElement>(null);
  const isAtEnd = useRef(true);
  useLayoutEffect(() => {
    if (isAtEnd.current) screen.current?.scrollTo(0, screen.current.scrollHeight);
  }, [output.text]);
  const scrolled = ({ currentTarget: box }: { currentTarget: HTMLElement }) => {
    isAtEnd.current = box.scrollHeight - box.scrollTop - box.clientHeight < 24;
  };
  return (
    <pre ref={screen} class="screen" tabIndex={0} aria-label="Output" onScroll={scrolled}>
      {output.text}
    </pre>
  );
}

export function OutputCard({ job, attempt }: { job: Job; attempt: number }) {
  const [chosen, setRank] = useSetting("rank", "0");
  const [stream, setStream] = useSetting("stream", "stdout");
  const tasks = job.attempts[attempt - 1]?.tasks ?? [];
  const rank = tasks[Number(chosen)]?.rank ?? 0;
  const isOver = tasks[rank]?.end !== null;
  const output = useOutput(job.ref, { attempt, rank, stream }, isOver);
  const tools = (
    <>
      {(job.spec?.split_stderr || job.spec?.error) && (
        <Segments
          label="Stream"
          value={stream}
          onChange={setStream}
          options={[
            ["stdout", "stdout"],
            ["stderr", "stderr"],
          ]}
        />
      )}
      {tasks.length > 1 && (
        <Select
          label="Rank"
          value={String(rank)}
          onChange={setRank}
          options={tasks.map((task) => [String(task.rank), `Rank ${task.rank} on ${task.node}`])}
        />
      )}
    </>
  );
  return (
    <Card title="Output" tools={tools}>
      {!output && <Loading />}
      <Problem error={output?.error} />
      {output?.text && <Screen output={output} />}
      {output?.text === "" && !output.error && (
        <Empty title={isOver ? "It wrote nothing" : "It has written nothing yet"} />
      )}
      {output?.isCut && (
        <p class="quiet">
          This is only the end. <code>muster logs {job.ref}</code> prints all that is kept.
        </p>
      )}
    </Card>
  );
}
