import { useState } from "preact/hooks";
import { jobPath, post } from "../api/client";
import type { Action } from "../api/hooks";
import type { Job } from "../api/types";
import { Dialog } from "../parts/controls";
import { useSite } from "../site";

export const isLive = (job: Job): boolean => job.state === "pending" || job.state === "running";

/** Finer than the API's. */
export function stateOf(job: Job): string {
  if (job.state === "pending") return job.reason?.code === "held" ? "held" : "waiting";
  const attempt = job.attempts.at(-1);
  return attempt?.stopping ? "stopping" : attempt?.suspended ? "suspended" : job.state;
}

export function JobActions({ job, action }: { job: Job; action: Action }) {
  const [isAsking, setAsking] = useState(false);
  if (!useSite().mayChangeJobsOf(job.user) || !isLive(job)) return null;
  const [verb, label] = stateOf(job) === "held" ? ["release", "Release"] : ["hold", "Hold"];
  return (
    <div class="tools">
      {job.state === "pending" && (
        <button
          aria-label={`${label} job ${job.ref}`}
          onClick={() => action.run(() => post(`${jobPath(job.ref)}/${verb}`))}
        >
          {label}
        </button>
      )}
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
            <strong>{job.name}</strong> of {job.user}{" "}
            {job.state === "running"
              ? "is told to stop, and does not run again."
              : "loses its place in line."}
          </p>
        </Dialog>
      )}
    </div>
  );
}
