import { useResource } from "../api/hooks";
import type { Api } from "../api/types";
import { Badge, Card, Facts, Page, QueueName } from "../parts/layout";
import { Empty, Loaded, Prose } from "../parts/states";
import { Table } from "../parts/table";
import { JobLink, NodeLink } from "../router";
import { number } from "../text";

function ServiceCard({ service }: { service: Api<"Service"> }) {
  return (
    <Card title={service.name} tools={<Badge state={service.state} />}>
      {service.message && (
        <p class="notice warn">
          <span>
            <Prose text={service.message} />
          </span>
        </p>
      )}
      <Facts
        facts={{
          User: service.user,
          Queue: <QueueName queue={service.queue} />,
          Revision: service.revision,
          Ready: `${service.endpoints.length} of ${service.wanted}`,
          "Load of a replica": service.load !== null && number(service.load),
        }}
      />
      {service.replicas.length > 0 && (
        <Table
          rows={service.replicas}
          rowKey={({ job }) => job}
          columns={[
            { title: "Job", kind: "num", cell: ({ job }) => <JobLink job={job} /> },
            { title: "Revision", kind: "num wide", cell: ({ revision }) => revision },
            { title: "State", cell: ({ state }) => <Badge state={state} /> },
            { title: "Node", cell: ({ node }) => node && <NodeLink node={node} /> },
            { title: "Endpoint", kind: "wide", cell: ({ endpoint }) => endpoint },
            { title: "", kind: "text", cell: ({ remark }) => <Prose text={remark} /> },
          ]}
        />
      )}
    </Card>
  );
}

export function Services() {
  const list = useResource<Api<"ServiceList">>("/v1/services", { atLeastEvery: 5 });
  return (
    <Page title="Services">
      <Loaded resource={list}>
        {({ services }) =>
          services.length === 0 ? (
            <Empty title="There is no service">
              <code>muster service apply FILE</code> makes one.
            </Empty>
          ) : (
            services.map((service) => <ServiceCard key={service.name} service={service} />)
          )
        }
      </Loaded>
    </Page>
  );
}
