import { z } from "zod";
import type { Method } from "./method.js";
import { zoom } from "./zoom.js";

/** Each under one lower-case word, which names its option, its key in a log's metadata and its field in a sample. */
export const METHODS = { zoom } satisfies Record<string, Method>;

export type MethodName = keyof typeof METHODS;
export type MethodSettings = Readonly<Record<string, unknown>>;
export const METHOD_NAMES = Object.keys(METHODS) as MethodName[];

function optionalFields<Part extends "option" | "logged">(part: Part, meta: object = {}) {
  const field = (schema: z.ZodType): z.ZodType => z.optional(schema).meta({ description: schema.description, ...meta });
  const fields = Object.fromEntries(METHOD_NAMES.map((name) => [name, field(METHODS[name][part])]));
  return fields as { [Name in MethodName]: z.ZodOptional<(typeof METHODS)[Name][Part]> };
}

export const METHOD_OPTIONS = optionalFields("option", { decisive: true });
export const METHOD_LOG_FIELDS = optionalFields("logged");

/** The first method that is set in a run's settings, in a log's metadata or in a logged sample, with that value. */
export function methodOf(fields: MethodSettings): { name: MethodName; method: Method; value: unknown } | undefined {
  const name = METHOD_NAMES.find((key) => fields[key]);
  return name && { name, method: METHODS[name], value: fields[name] };
}
