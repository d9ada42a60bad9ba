import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Queue, Role } from "./api/types";

const ROLES: Role[] = ["none", "viewer", "user", "queue_manager", "operator", "administrator"];
export const QUEUE_COLOURS = 10;

/** What every view may ask: who is looking, and which queues there are. The server still checks each request. */
export class Site {
  readonly leaves: string[];
  private readonly positions: Map<string, number>;

  constructor(
    readonly user: string,
    readonly role: Role,
    readonly queues: Queue[],
  ) {
    const parents = new Set(queues.map((queue) => queue.parent));
    this.leaves = queues.map((queue) => queue.name).filter((name) => !parents.has(name));
    this.positions = new Map(this.leaves.map((name, position) => [name, position]));
  }

  isAtLeast(role: Role): boolean {
    return ROLES.indexOf(this.role) >= ROLES.indexOf(role);
  }

  mayChangeJobsOf(owner: string): boolean {
    return this.isAtLeast(owner === this.user ? "user" : "queue_manager");
  }

  /** The name of a CSS variable. */
  colourOf(queue: string): string {
    const position = this.positions.get(queue);
    return position === undefined ? "--muted" : `--queue-${position % QUEUE_COLOURS}`;
  }
}

export const SiteContext = createContext(new Site("", "none", []));
export const useSite = (): Site => useContext(SiteContext);
