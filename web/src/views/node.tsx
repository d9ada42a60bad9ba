import { useState } from "preact/hooks";
import { nodePath, post } from "../api/client";
import { type Action, useAction, useResource } from "../api/hooks";
import type { Api } from "../api/types";
import { Dialog, Field } from "../parts/controls";
import { Badge, Bar, Card, Facts, Page } from "../parts/layout";
import { Empty, Loaded, Notes, Problem, Prose } from "../parts/states";
import { Table } from "../parts/table";
import { JobLink } from "../router";
import { useSite } from "../site";
import { bytes, clock, number, sentence } from "../text";

type Node = Api<"Node">;

function Actions({ node, action }: { node: Node; action: Action }) {
  const [asking, setAsking] = useState<"drain" | "clear" | null>(null);
  if (!useSite().isAtLeast("operator")) return null;
  const dialog = {
    onConfirm: (values: object) => post(`${nodePath(node.name)}/${asking}`, values),
    onClose: () => setAsking(null),
  };
  return (
    <>
      {node.gpu_health.length > 0 && <button onClick={() => setAsking("clear")}>Clear the evidence</button>}
      {node.drain ? (
        <button onClick={() => action.run(() => post(`${nodePath(node.name)}/resume`))}>Resume</button>
      ) : (
        <button onClick={() => setAsking("drain")}>Drain</button>
      )}
      {asking === "drain" && (
        <Dialog title={`Drain ${node.name}?`} confirm="Drain the node" {...dialog}>
          <p>It gets no new work. What runs there goes on.</p>
          <Field label="Reason">
            <input name="reason" autocomplete="off" />
          </Field>
        </Dialog>
      )}
      {asking === "clear" && (
        <Dialog title={`Clear the evidence on ${node.name}?`} confirm="Clear it" {...dialog}>
          <p>Its GPUs count as healthy again, and take work. Do this after a repair.</p>
        </Dialog>
      )}
    </>
  );
}

function Cards({ node }: { node: Node }) {
  const grade = ({ index, fault }: Api<"Gpu">) =>
    fault ? "failed" : (node.gpu_health.find((gpu) => gpu.index === index)?.grade ?? "healthy");
  if (node.cards.length === 0)
    return <Empty title="Its GPUs are only declared">So they have no readings.</Empty>;
  return (
    <Table
      rows={node.cards}
      columns={[
        { title: "GPU", kind: "num", cell: ({ index }) => index },
        { title: "Health", cell: (card) => <Badge state={grade(card)} /> },
        { title: "Score", kind: "num", cell: ({ score }) => score },
        {
          title: "Busy",
          kind: "num",
          cell: ({ utilization }) => (utilization === null ? "–" : `${utilization}%`),
        },
        {
          title: "",
          kind: "text",
          cell: ({ utilization, fault }) =>
            fault || <Bar whole={100} parts={[[utilization ?? 0, "--accent"]]} />,
        },
        {
          title: "Memory",
          kind: "num wide",
          cell: (card) =>
            `${card.memory_used_bytes === null ? "" : `${bytes(card.memory_used_bytes)} of `}${bytes(card.memory_bytes)}`,
        },
        {
          title: "Heat",
          kind: "num wide",
          cell: ({ temperature }) => (temperature === null ? "–" : `${temperature} °C`),
        },
        { title: "Power", kind: "num wide", cell: ({ watts }) => (watts === null ? "–" : `${watts} W`) },
      ]}
    />
  );
}

function Evidence({ node }: { node: Node }) {
  const rows = [
    ...node.failing_checks.map(({ name, output, since }) => ({
      subject: `Check ${name}`,
      text: output,
      at: since,
      points: 0,
    })),
    ...node.gpu_health.flatMap(({ index, evidence }) =>
      evidence.map((each) => ({ ...each, subject: `GPU ${index}` })),
    ),
  ];
  return (
    <Card title="Health evidence">
      {rows.length === 0 ? (
        <Empty title="Nothing is known against it" />
      ) : (
        <Table
          rows={rows}
          columns={[
            { title: "Against", cell: ({ subject }) => subject },
            { title: "What", kind: "text", cell: ({ text }) => sentence(text) },
            { title: "Points", kind: "num", cell: ({ points }) => (points > 0 ? `−${points}` : "") },
            { title: "When", kind: "num wide", cell: ({ at }) => clock(at) },
          ]}
        />
      )}
    </Card>
  );
}

function Details({ node }: { node: Node }) {
  const { drain } = node;
  const levels = node.domains.map(({ level }) => level);
  const labels = Object.entries(node.labels).filter(([key]) => !levels.includes(key));
  return (
    <>
      {drain && (
        <p class="notice warn">
          <span>
            Drained by {drain.by} at {clock(drain.since)}
            {drain.reason && `: ${drain.reason}`}. {drain.hook && <Prose text={drain.hook} />}
          </span>
        </p>
      )}
      <section class="card" aria-label="Summary">
        <Facts
          facts={{
            GPUs: node.gpus > 0 && `${number(node.gpus_allocated)} of ${node.gpus} ${node.gpu_type}`,
            CPUs: `${number(node.cpus_allocated)} of ${number(node.cpus)}`,
            Memory: `${bytes(node.memory_allocated_bytes)} of ${bytes(node.memory_bytes)}`,
            Place: node.domains
              .filter(({ name }) => name)
              .map(({ level, name }) => `${level} ${name}`)
              .join(", "),
            Address: node.address,
            [{ down: "Down since", off: "Off since" }[node.state as string] ?? "Up since"]: clock(node.since),
            Pool: node.machine && [node.machine.pool, node.machine.note].filter(Boolean).join(": "),
            [node.kubernetes ? "Kubelet" : "Agent"]: node.version,
            Labels: labels.map(([key, value]) => `${key}=${value}`).join(", "),
            Taints: node.taints.join(", "),
            Jobs: node.jobs.length > 0 && (
              <span class="legend">
                {node.jobs.map((job) => (
                  <JobLink job={job} />
                ))}
              </span>
            ),
          }}
        />
        <Notes notes={node.warnings} />
      </section>
      <Evidence node={node} />
      {node.gpus > 0 && (
        <Card title="GPUs">
          <Cards node={node} />
        </Card>
      )}
    </>
  );
}

export function NodePage({ name }: { name: string }) {
  const resource = useResource<Node>(nodePath(name), { atLeastEvery: 5 });
  const action = useAction();
  const node = resource.data;
  return (
    <Page
      title={name}
      badge={node && <Badge state={node.state} />}
      tools={node && <Actions node={node} action={action} />}
    >
      <Problem error={action.error} />
      <Loaded resource={resource}>{(found) => <Details node={found} />}</Loaded>
    </Page>
  );
}
