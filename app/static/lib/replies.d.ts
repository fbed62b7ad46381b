/** Finds the type of a route's reply in schema.d.ts, which `make lint` generates. */

import type { paths } from "./schema.js";

declare global {
  interface Array<T> {
    /** A name from the address may be looked for in a reply's list of stages. */
    includes(item: T extends string ? string : T): boolean;
  }
}

type Segments<Path> = Path extends `${infer First}/${infer Rest}` ? [First, ...Segments<Rest>] : [Path];
type Pattern<Parts> = { [At in keyof Parts]: Parts[At] extends `{${string}}` ? string : Parts[At] };
type RouteOf<Path extends string> = {
  [Route in keyof paths]: Segments<`/api/v1${Path}`> extends Pattern<Segments<Route>> ? Route : never;
}[keyof paths];
type Json<Success> = Success extends { content: { "application/json": infer Body } } ? Body : null;
type Answer<Operation> = Operation extends { responses: infer By }
  ? Json<By[201 extends keyof By ? 201 : keyof By & (200 | 202 | 204)]>
  : never;
type Known<Body> = [Body] extends [never] ? "no such route" : Body;

/** `Path` is under /api/v1. One that is kept in a variable needs `@type {const}`, or it is just a string. */
export type Reply<Method extends "get" | "post" | "patch", Path extends string> = Path extends unknown
  ? Known<Answer<paths[RouteOf<Path>][Method]>>
  : never;
