import { useResource } from "./hooks";
import type { Api } from "./types";

/** This one first. None unless it has peers. */
export function useClusters(): Api<"Cluster">[] {
  const all = useResource<Api<"ClusterList">>("/v1/clusters", { atMostEvery: 30 }).data?.clusters ?? [];
  return all.length > 1 ? all : [];
}
