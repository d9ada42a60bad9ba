import { withQuery } from "../api/client";
import { useResource } from "../api/hooks";
import type { Api } from "../api/types";
import { Pager, Search, Toggle } from "../parts/controls";
import { Badge, Page } from "../parts/layout";
import { Empty, Loaded } from "../parts/states";
import { Table } from "../parts/table";
import { useAddress } from "../router";
import { clock } from "../text";

function Entries({ entries }: Api<"AuditPage">) {
  return (
    <div class="card">
      <Table
        rows={entries.map(({ record }) => record).sort((a, b) => b.number - a.number)}
        rowKey={(entry) => entry.number}
        columns={[
          { title: "No.", kind: "num wide quiet", cell: (entry) => entry.number },
          {
            title: "When",
            cell: ({ time }) => <span title={new Date(time * 1000).toISOString()}>{clock(time)}</span>,
          },
          {
            title: "Who",
            kind: "name",
            cell: ({ user, credential }) => <span title={credential}>{user || "–"}</span>,
          },
          { title: "From", kind: "wide quiet", cell: ({ from }) => from },
          { title: "What", kind: "name", cell: ({ action, subject }) => `${action} ${subject}` },
          { title: "", cell: ({ refusal }) => refusal && <Badge state="refused" /> },
          {
            title: "Detail",
            kind: "text wide quiet",
            cell: ({ reason, detail }) => (
              <div class="clamp" title={detail}>
                {reason || (detail !== "{}" && detail)}
              </div>
            ),
          },
        ]}
      />
    </div>
  );
}

export function Audit() {
  const { search, refused, after } = Object.fromEntries(useAddress().query);
  const page = useResource<Api<"AuditPage">>(
    withQuery("/v1/audit", { text: search, refused, after, latest: true, limit: 50 }),
    { atMostEvery: 3 },
  );
  return (
    <Page title="Audit">
      <div class="filters">
        <Search label="Any text" />
        <Toggle setting="refused" label="Only refusals" />
      </div>
      <Loaded resource={page}>
        {(found) => (
          <>
            {found.entries.length === 0 ? <Empty title="No record matches" /> : <Entries {...found} />}
            <Pager next={found.next} first="Newest" onward="Older" />
            <p class="quiet">
              <code>muster audit verify</code> checks the chain of hashes.
            </p>
          </>
        )}
      </Loaded>
    </Page>
  );
}
