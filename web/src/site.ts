import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Api, Job, Queue, Role } from "./api/types";

const ROLES: Role[] = ["none", "viewer", "user", "queue_manager", "operator", "administrator"];
export const QUEUE_COLOURS = 10;

/** By its position among the leaves. */
export const queueColour = (position: number): string => `--queue-${position % QUEUE_COLOURS}`;

/** What every view may ask: who is looking, and which queues there are. The server still checks each request. */
export class Site {
  readonly user: string;
  /** The highest, in any queue. */
  readonly role: Role;
  readonly leaves: string[];
  private readonly positions: Map<string, number>;

  constructor(
    readonly queues: Queue[],
    private readonly status?: Api<"Status">,
  ) {
    this.user = status?.user ?? "";
    this.role = status?.role ?? "none";
    const parents = new Set(queues.map((queue) => queue.parent));
    this.leaves = queues.map((queue) => queue.name).filter((name) => !parents.has(name));
    this.positions = new Map(this.leaves.map((name, position) => [name, position]));
  }

  /** Beyond a user, over the whole cluster. */
  isAtLeast(role: Role): boolean {
    const own = role === "user" ? this.role : (this.status?.cluster_role ?? "none");
    return ROLES.indexOf(own) >= ROLES.indexOf(role);
  }

  mayChange({ user, queue, cluster }: Job): boolean {
    // A peer may know this user by another name, and judges for itself.
    if (cluster) return this.isAtLeast("user");
    return (
      this.isAtLeast(user === this.user ? "user" : "queue_manager") || !!this.status?.manages.includes(queue)
    );
  }

  /** The name of a CSS variable. */
  colourOf(queue: string): string {
    const position = this.positions.get(queue);
    return position === undefined ? "--muted" : queueColour(position);
  }
}

export const SiteContext = createContext(new Site([]));
export const useSite = (): Site => useContext(SiteContext);
