import { useState } from "preact/hooks";
import { call, post } from "../api/client";
import { useAction } from "../api/hooks";
import type { Job } from "../api/types";
import { Field, valuesOf } from "../parts/controls";
import { Page } from "../parts/layout";
import { Notes, Problem } from "../parts/states";
import { go, link } from "../router";
import { useSite } from "../site";
import { Outlook } from "./job_outlook";

// The server reads and checks each as it would a flag.
const FIELDS = [
  { name: "name", label: "Name", example: "" },
  { name: "gpus", label: "GPUs", example: "0", help: "In total, or a fraction of one" },
  { name: "time", label: "Time limit", example: "", help: "Such as 1h30m. With one, it may start sooner" },
  { name: "gpu_type", label: "GPU models", example: "Any" },
  { name: "nodes", label: "Nodes", example: "As few as it needs" },
  { name: "checkpoint", label: "Saves every", example: "", help: "Such as 10m, if it can resume" },
  { name: "project", label: "Project", example: "" },
  { name: "directory", label: "Directory", example: "Your home" },
  { name: "image", label: "Container image", example: "None" },
];

const specIn = (event: Event) =>
  Object.fromEntries(Object.entries(valuesOf(event)).filter(([, value]) => value !== ""));

export function Submit() {
  const { leaves } = useSite();
  const action = useAction();
  const [trial, setTrial] = useState<Job>();
  // If an answer is lost, sending the same form again makes no second job.
  const [key, setKey] = useState(() => crypto.randomUUID());
  const edited = () => {
    setKey(crypto.randomUUID());
    setTrial(undefined);
  };
  const submit = (event: Event) => {
    const body = specIn(event);
    action.run(async () =>
      go(
        link(
          "jobs",
          (await call<Job>("/v1/jobs", { method: "POST", body, headers: { "Idempotency-Key": key } })).ref,
        ),
      ),
    );
  };
  const check = (event: Event) => {
    const body = specIn(event);
    action.run(async () => setTrial(await post<Job>("/v1/dry-run", body)));
  };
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
              {leaves.map((leaf) => (
                <option>{leaf}</option>
              ))}
            </select>
          </Field>
        </div>
        <Problem error={action.error} />
        {trial && (
          <div class="stack" role="status">
            {trial.state === "pending" ? (
              <Outlook job={trial} forecast={trial} />
            ) : (
              <p class="notice good">It would start now.</p>
            )}
            <Notes notes={trial.warnings} />
          </div>
        )}
        <div class="tools">
          <button type="button" disabled={action.isBusy} onClick={check}>
            When would it start?
          </button>
          <button class="primary" disabled={action.isBusy}>
            Submit
          </button>
        </div>
      </form>
    </Page>
  );
}
