import { jobPath, post } from "../api/client";
import { useAction, useResource } from "../api/hooks";
import type { Api, Job } from "../api/types";
import { Card } from "../parts/layout";
import { Problem, Prose } from "../parts/states";
import { JobLink } from "../router";
import { useSite } from "../site";
import { clock, counted, duration, now, words } from "../text";

type Change = Api<"Advice">["change"];

function phraseFor([field, value]: [string, unknown]): string {
  const text = Array.isArray(value) ? value.join(" or ") : String(value);
  const phrases: Record<string, string> = {
    time: `a time limit of ${text}`,
    gpus: counted(Number(value), "GPU"),
    nodes: counted(Number(value), "node"),
    cpus: `${counted(Number(value), "CPU")} a node`,
    memory: `${text} of memory a node`,
    gpu_type: `${text} GPUs`,
    checkpoint: `a promise that it saves its work every ${text}`,
    preemptible: "leave to preempt it",
    mix_gpu_types: "mixed GPU models",
    within: text ? `its nodes anywhere in one ${text}` : "its nodes anywhere",
  };
  return phrases[field] ?? `${words(field)} ${text}`;
}

const fieldsOf = (change: Change) => Object.entries(change).filter(([, value]) => value !== null);
const startText = (start: number) =>
  start < now() + 30 ? "now" : `in ${duration(start - now())}, at ${clock(start)}`;

function Estimate({ forecast }: { forecast?: Job }) {
  if (!forecast) return <p class="quiet">Working out when it will start…</p>;
  if (forecast.estimated_start === null) return <p class="quiet">When it will start is not known.</p>;
  return (
    <p>
      It should start <strong>{startText(forecast.estimated_start)}</strong>, if jobs run to their limits and
      no others arrive.
    </p>
  );
}

export function Outlook({
  job,
  forecast,
  apply,
}: {
  job: Job;
  forecast?: Job;
  apply?: (change: object) => void;
}) {
  const inTheWay = job.reason?.jobs ?? [];
  return (
    <>
      <p class="reason">
        <Prose text={job.reason?.text ?? ""} />.
      </p>
      {inTheWay.length > 0 && (
        <p class="legend quiet">
          In its way:{" "}
          {inTheWay.map((other) => (
            <JobLink job={other} />
          ))}
        </p>
      )}
      <Estimate forecast={forecast} />
      {forecast?.advice.map(({ change, start }) => (
        <div class="notice advice">
          <p>
            With <strong>{fieldsOf(change).map(phraseFor).join(" and ")}</strong>, it would start{" "}
            {startText(start)}.
          </p>
          {apply && (
            <button type="button" class="primary" onClick={() => apply(Object.fromEntries(fieldsOf(change)))}>
              Apply
            </button>
          )}
        </div>
      ))}
    </>
  );
}

export function WaitCard({ job }: { job: Job }) {
  // A forecast replays the whole cluster, so it is not asked for at each change.
  const forecast = useResource<Job>(`${jobPath(job.ref)}/why`, { atMostEvery: 10, atLeastEvery: 60 });
  const action = useAction();
  const apply = (change: object) =>
    action.run(() => post(`${jobPath(job.ref)}/update`, change).then(forecast.retry));
  return (
    <Card title="Why it waits">
      <Outlook job={job} forecast={forecast.data} apply={useSite().mayChange(job) ? apply : undefined} />
      <Problem error={action.error ?? forecast.error} />
    </Card>
  );
}
