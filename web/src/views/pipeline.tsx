import { useState } from "preact/hooks";
import { post } from "../api/client";
import { type Action, useAction, useResource } from "../api/hooks";
import type { Api } from "../api/types";
import { Dialog } from "../parts/controls";
import { Badge, Card, Facts, Page } from "../parts/layout";
import { Loaded, Problem, Prose } from "../parts/states";
import { Table } from "../parts/table";
import { JobLink } from "../router";
import { useSite } from "../site";
import { clock } from "../text";
import { PipelineGraph, stateOf } from "./pipeline_graph";
import { progressOf } from "./pipelines";

type Pipeline = Api<"Pipeline">;

function Actions({
  pipeline: { id, name, user, state, end },
  action,
}: {
  pipeline: Pipeline;
  action: Action;
}) {
  const [isAsking, setAsking] = useState(false);
  const site = useSite();
  const isOwn = user === site.user && site.isAtLeast("user");
  if (end !== null)
    return isOwn && state !== "completed" ? (
      <button onClick={() => action.run(() => post(`/v1/pipelines/${id}/rerun`))}>Rerun what failed</button>
    ) : null;
  if (!isOwn && !site.isAtLeast("queue_manager")) return null;
  return (
    <>
      <button onClick={() => setAsking(true)}>Cancel</button>
      {isAsking && (
        <Dialog
          title={`Cancel pipeline ${id}?`}
          confirm="Cancel the pipeline"
          onConfirm={() => post(`/v1/pipelines/${id}/cancel`)}
          onClose={() => setAsking(false)}
        >
          <p>
            All jobs of <strong>{name}</strong> are cancelled, also those that were to follow a failure.
          </p>
        </Dialog>
      )}
    </>
  );
}

function Details({ pipeline }: { pipeline: Pipeline }) {
  return (
    <>
      <section class="card" aria-label="Summary">
        <Facts
          facts={{
            Pipeline: pipeline.id,
            User: pipeline.user,
            Schedule: pipeline.schedule,
            Jobs: progressOf(pipeline),
            Submitted: clock(pipeline.submit),
            Ended: pipeline.end !== null && clock(pipeline.end),
          }}
        />
      </section>
      <Card title="Graph">
        <PipelineGraph members={pipeline.jobs} />
      </Card>
      <Card title="Jobs">
        <Table
          rows={pipeline.jobs}
          rowKey={({ job }) => job}
          columns={[
            { title: "Job", kind: "num", cell: ({ job }) => <JobLink job={job} /> },
            { title: "Name", kind: "name", cell: ({ label }) => label },
            { title: "State", cell: (member) => <Badge state={stateOf(member)} /> },
            { title: "Runs", kind: "num wide", cell: ({ runs }) => runs },
            { title: "", kind: "text wide", cell: ({ remark }) => <Prose text={remark} /> },
          ]}
        />
      </Card>
    </>
  );
}

export function PipelinePage({ name }: { name: string }) {
  const resource = useResource<Pipeline>(`/v1/pipelines/${encodeURIComponent(name)}`);
  const action = useAction();
  const pipeline = resource.data;
  return (
    <Page
      title={pipeline?.name ?? `Pipeline ${name}`}
      badge={pipeline && <Badge state={pipeline.state === "pending" ? "waiting" : pipeline.state} />}
      tools={pipeline && <Actions pipeline={pipeline} action={action} />}
    >
      <Problem error={action.error} />
      <Loaded resource={resource}>{(found) => <Details pipeline={found} />}</Loaded>
    </Page>
  );
}
