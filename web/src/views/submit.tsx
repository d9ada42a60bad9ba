import { useState } from "preact/hooks";
import { at, call, post } from "../api/client";
import { useClusters } from "../api/clusters";
import { useAction, useLifetime } from "../api/hooks";
import type { Api, Job } from "../api/types";
import { Field, valuesOf } from "../parts/controls";
import { Page } from "../parts/layout";
import { Empty, Notes, Problem } from "../parts/states";
import { go, link } from "../router";
import { useSite } from "../site";
import { Outlook } from "./job_outlook";

// The server reads and checks each as it would a flag.
const FIELDS = [
  { name: "name", label: "Name", example: "" },
  { name: "gpus", label: "GPUs", example: "0", help: "In total, or a fraction of one" },
  { name: "time", label: "Time limit", example: "", help: "Such as 1h30m. With one, it may start sooner" },
  { name: "gpu_type", label: "GPU models", example: "Any" },
  { name: "nodes", label: "Nodes", example: "The fewest" },
  { name: "checkpoint", label: "Saves every", example: "", help: "Such as 10m, if it can resume" },
  { name: "project", label: "Project", example: "" },
  { name: "directory", label: "Directory", example: "Your home" },
  { name: "image", label: "Container image", example: "None" },
];

const specIn = (event: Event) =>
  Object.fromEntries(Object.entries(valuesOf(event)).filter(([, value]) => value !== ""));

export function Submit() {
  const site = useSite();
  const action = useAction();
  const lifetime = useLifetime();
  // Of the form as it stands. If an answer is lost, sending it again makes no second job.
  const [key, setKey] = useState(() => crypto.randomUUID());
  const [tried, setTried] = useState<{ key: string; job: Job }>();
  const trial = tried?.key === key ? tried.job : undefined;
  const edited = () => setKey(crypto.randomUUID());
  const clusters = useClusters();
  const submit = (event: Event) => {
    const { cluster = "", ...body } = specIn(event);
    action.run(async () => {
      const job = await call<Job>(at(cluster, "/v1/jobs"), {
        method: "POST",
        body,
        headers: { "Idempotency-Key": key },
      });
      if (!lifetime.aborted) go(link("jobs", job.ref));
    });
  };
  const check = (event: Event) => {
    const { cluster = "", ...body } = specIn(event);
    action.run(async () => {
      const best =
        cluster === "auto" ? (await post<Api<"BidList">>("/v1/bids", body)).bids[0]?.cluster : cluster;
      setTried({ key, job: await post<Job>(at(best ?? "", "/v1/dry-run"), body) });
    });
  };
  if (!site.isAtLeast("user"))
    return (
      <Page title="Submit a job">
        <Empty title="Your role lets you look, but not submit" />
      </Page>
    );
  return (
    <Page title="Submit a job">
      <form class="card narrow" onSubmit={submit} onInput={edited}>
        <Field label="Command" help="Bash runs it as you, on each of the job's nodes">
          <textarea name="command" rows={4} required spellcheck={false} placeholder="python train.py" />
        </Field>
        <div class="fields">
          {FIELDS.map(({ name, label, example, help }) => (
            <Field label={label} help={help}>
              <input name={name} placeholder={example} autocomplete="off" />
            </Field>
          ))}
          <Field label="Queue">
            <select name="queue">
              <option value="">Your default</option>
              {site.leaves.map((leaf) => (
                <option>{leaf}</option>
              ))}
            </select>
          </Field>
          {clusters.length > 0 && (
            <Field label="Cluster">
              <select name="cluster">
                {clusters.map(({ name, is_this }) => (
                  <option value={is_this ? "" : name}>{name}</option>
                ))}
                <option value="auto">Wherever it starts first</option>
              </select>
            </Field>
          )}
        </div>
        <Problem error={action.error} />
        {trial && (
          <div class="stack" role="status">
            {trial.cluster && <p>In cluster {trial.cluster}:</p>}
            {trial.state === "pending" ? (
              <Outlook job={trial} forecast={trial} />
            ) : (
              <p class="notice good">It would start now.</p>
            )}
            <Notes notes={trial.warnings} />
          </div>
        )}
        <div class="tools">
          <button type="button" aria-disabled={action.isBusy} onClick={check}>
            When would it start?
          </button>
          <button class="primary" aria-disabled={action.isBusy}>
            Submit
          </button>
        </div>
      </form>
    </Page>
  );
}
