// schema.d.ts is made from the server's OpenAPI document by scripts/lint, so the types can't drift from it.
import type { components } from "./schema";

// The server writes every field, though it requires few.
type Whole<T> = T extends object ? { [Key in keyof T]-?: Whole<T[Key]> } : T;

export type Input<Name extends keyof components["schemas"]> = components["schemas"][Name];
export type Api<Name extends keyof components["schemas"]> = Whole<Input<Name>>;

export type Job = Api<"Job">;
export type Attempt = Api<"Attempt">;
export type Queue = Api<"Queue">;
export type Role = Api<"Status">["role"];
