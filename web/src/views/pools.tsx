import { useResource } from "../api/hooks";
import type { Api } from "../api/types";
import { Card } from "../parts/layout";
import { Prose } from "../parts/states";
import { Table } from "../parts/table";
import { amount, duration, money, now } from "../text";

type Pool = Api<"Pool">;

function kindOf({ is_rented, spot, reclaimed, started }: Pool): string {
  if (!is_rented) return "Own";
  return spot ? `Spot, ${reclaimed} of ${started} taken back` : "On demand";
}

function troubleOf({ trouble, retry_at }: Pool): string {
  return retry_at === null ? trouble : `it is tried again in ${duration(retry_at - now())}: ${trouble}`;
}

/** Nothing if there are none. */
export function PoolsCard() {
  const list = useResource<Api<"PoolList">>("/v1/pools", { atMostEvery: 2, atLeastEvery: 10 }).data;
  if (!list?.pools.length) return null;
  const priced = (pool: Pool, sum: number) => pool.price > 0 && money(sum, list.currency);
  return (
    <Card title="Pools">
      <Table
        rows={list.pools}
        rowKey={({ name }) => name}
        columns={[
          { title: "Pool", kind: "name", cell: ({ name }) => name },
          { title: "Kind", kind: "wide", cell: kindOf },
          { title: "Up", kind: "num", cell: ({ up, max_nodes }) => `${up} of ${max_nodes}` },
          { title: "Idle", kind: "num wide", cell: ({ idle }) => idle },
          { title: "Starting", kind: "num", cell: ({ starting }) => starting },
          { title: "A node hour", kind: "num wide", cell: (pool) => priced(pool, pool.price) },
          { title: "Node hours", kind: "num wide", cell: ({ node_hours }) => amount(node_hours) },
          { title: "Bill", kind: "num", cell: (pool) => priced(pool, pool.bill) },
          { title: "", kind: "text wide", cell: (pool) => <Prose text={troubleOf(pool)} /> },
        ]}
      />
    </Card>
  );
}
