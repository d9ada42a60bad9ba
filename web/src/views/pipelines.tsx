import { useResource } from "../api/hooks";
import type { Api } from "../api/types";
import { Badge, Card, Page } from "../parts/layout";
import { Empty, Loaded, Prose } from "../parts/states";
import { Table } from "../parts/table";
import { link } from "../router";
import { clock, number } from "../text";

export function progressOf({ completed, failed, size }: Api<"Pipeline">): string {
  return `${number(completed)} of ${number(size)} completed${failed > 0 ? `, ${number(failed)} failed` : ""}`;
}

function Schedules() {
  const schedules = useResource<Api<"ScheduleList">>("/v1/schedules").data?.schedules ?? [];
  if (schedules.length === 0) return null;
  return (
    <Card title="Schedules">
      <Table
        rows={schedules}
        rowKey={({ name }) => name}
        columns={[
          { title: "Name", kind: "name", cell: ({ name }) => name },
          { title: "User", kind: "wide", cell: ({ user }) => user },
          { title: "When", kind: "wide", cell: ({ cron, time_zone }) => `${cron} in ${time_zone}` },
          { title: "Next", cell: ({ next }) => (next === null ? "Paused" : clock(next)) },
          {
            title: "Last run",
            kind: "num",
            cell: ({ last_run: id }) => id !== null && <a href={link("pipelines", id)}>{id}</a>,
          },
          { title: "", kind: "text", cell: ({ remark }) => <Prose text={remark} /> },
        ]}
      />
    </Card>
  );
}

export function Pipelines() {
  const list = useResource<Api<"PipelineList">>("/v1/pipelines?all=true", { atMostEvery: 2 });
  return (
    <Page title="Pipelines">
      <Schedules />
      <Loaded resource={list}>
        {({ pipelines }) => (
          <Card title="The latest">
            {pipelines.length === 0 ? (
              <Empty title="There is no pipeline">
                <code>muster pipeline submit FILE</code> makes one.
              </Empty>
            ) : (
              <Table
                rows={pipelines}
                rowKey={({ id }) => id}
                columns={[
                  { title: "Id", kind: "num", cell: ({ id }) => id },
                  {
                    title: "Name",
                    kind: "name",
                    cell: ({ id, name }) => <a href={link("pipelines", id)}>{name}</a>,
                  },
                  { title: "User", kind: "wide", cell: ({ user }) => user },
                  {
                    title: "State",
                    cell: ({ state }) => <Badge state={state === "pending" ? "waiting" : state} />,
                  },
                  { title: "Submitted", kind: "wide", cell: ({ submit }) => clock(submit) },
                  { title: "Jobs", kind: "text", cell: progressOf },
                ]}
              />
            )}
          </Card>
        )}
      </Loaded>
    </Page>
  );
}
