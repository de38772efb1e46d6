import { z } from "zod";

export const size = z.int().positive();

export function only<T extends string | number | boolean>(...values: T[]): z.ZodType<T | null | undefined> {
  return z.literal(values, `only ${values.join(" or ")} is supported`).nullish();
}
