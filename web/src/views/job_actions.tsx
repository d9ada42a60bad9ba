import { useState } from "preact/hooks";
import { jobPath, post } from "../api/client";
import type { Action } from "../api/hooks";
import type { Job } from "../api/types";
import { Dialog } from "../parts/controls";
import { useSite } from "../site";
import { counted } from "../text";

export const isLive = (job: Job): boolean => job.state === "pending" || job.state === "running";

/** Finer than the API's. */
export function stateOf(job: Job): string {
  if (job.state === "pending") return job.reason?.code === "held" ? "held" : "waiting";
  const attempt = job.attempts.at(-1);
  return attempt?.stopping ? "stopping" : attempt?.suspended ? "suspended" : job.state;
}

function fateOf({ array, state }: Job): string {
  if (array)
    return `is an array, and loses the ${counted(array.running + array.pending, "element")} that it has left.`;
  return state === "running" ? "is told to stop, and does not run again." : "loses its place in line.";
}

export function JobActions({ job, action }: { job: Job; action: Action }) {
  const [isAsking, setAsking] = useState(false);
  if (!useSite().mayChange(job) || !isLive(job)) return null;
  // An array that has begun does not say whether it is held.
  const verbs =
    job.state === "pending"
      ? [stateOf(job) === "held" ? "Release" : "Hold"]
      : job.array?.pending
        ? ["Hold", "Release"]
        : [];
  const change = (verb: string) => action.run(() => post(`${jobPath(job.ref)}/${verb.toLowerCase()}`));
  return (
    <div class="tools">
      {verbs.map((verb) => (
        <button aria-label={`${verb} job ${job.ref}`} onClick={() => change(verb)}>
          {verb}
        </button>
      ))}
      <button aria-label={`Cancel job ${job.ref}`} onClick={() => setAsking(true)}>
        Cancel
      </button>
      {isAsking && (
        <Dialog
          title={`Cancel job ${job.ref}?`}
          confirm="Cancel the job"
          onConfirm={() => post(`${jobPath(job.ref)}/cancel`)}
          onClose={() => setAsking(false)}
        >
          <p>
            <strong>{job.name}</strong> of {job.user} {fateOf(job)}
          </p>
        </Dialog>
      )}
    </div>
  );
}
