/** Describes options as flags, for the command line, its help and `--vary`. */
import { z } from "zod";

export interface Flag {
  /** The option's name in code. */
  option: string;
  /** It has no leading dashes, nor has `alias`. */
  name: string;
  alias?: string;
  /** This is a type of JSON Schema. For a list, it is that of an item. */
  type?: string;
  format?: string;
  choices?: string[];
  takesList: boolean;
  isRequired: boolean;
  fallback?: unknown;
  description: string;
  group?: string;
}

/** What JSON Schema says of an option, with our own keys of its `meta`. */
interface Property extends Pick<Flag, "alias" | "type" | "format" | "description" | "group"> {
  enum?: string[];
  anyOf?: Property[];
  default?: unknown;
}

export function flagName(option: string): string {
  return option.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`);
}

export function listFlags(shape: z.ZodRawShape): Flag[] {
  const { properties = {}, required = [] } = z.toJSONSchema(z.object(shape), { io: "input", unrepresentable: "any" });
  return Object.entries(properties as Record<string, Property>).map(([option, property]) => {
    const { alias, description, group, default: fallback, anyOf = [] } = property;
    const { type, format, enum: choices } = { ...anyOf[0], ...property };
    const takesList = anyOf.some((form) => form.type === "array");
    const name = flagName(option);
    const isRequired = required.includes(option);
    return { option, name, alias, type, format, choices, takesList, isRequired, fallback, description, group };
  });
}

/** A name may be written with dashes before it, and in kebab, camel or snake case. */
export function kebabCase(written: string): string {
  return flagName(written.trim().replace(/^-+/, "")).replaceAll("_", "-");
}

export function findFlag(flags: readonly Flag[], name: string): Flag | undefined {
  return flags.find((flag) => flag.name === name || flag.alias === name);
}

/** Text becomes the number or the switch that it spells. Anything else stays, for the option's schema to refuse. */
export function castValue({ type }: Flag, value: unknown): unknown {
  if (typeof value !== "string") return value;
  if (type === "boolean" && (value === "true" || value === "false")) return value === "true";
  const isNumeral = (type === "integer" || type === "number") && value.trim() !== "" && !Number.isNaN(Number(value));
  return isNumeral ? Number(value) : value;
}
