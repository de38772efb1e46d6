/** Finds one parquet schema for rows of JSON, and fits them to it. */
import type { SchemaElement } from "hyparquet";
import { GelatoError } from "../../support/errors.js";
import { listElements, physicalList } from "../parquet/schema.js";
import { numberSpelling, plainString } from "./exact-json.js";
import { readExactRows } from "./from-text.js";
import type { Part, TypedRows } from "./part.js";

/** Rows with more fields have keys that are data, as in a map by id. */
const MOST_FIELDS = 2000;

const LEAF_TYPES = {
  nothing: { type: "INT32", logical_type: { type: "NULL" } },
  "true or false": { type: "BOOLEAN" },
  "a whole number": { type: "INT64" },
  "a fraction": { type: "DOUBLE" },
  bytes: { type: "BYTE_ARRAY" },
  text: { type: "BYTE_ARRAY", converted_type: "UTF8", logical_type: { type: "STRING" } },
} satisfies Record<string, Partial<SchemaElement>>;

type Kind = keyof typeof LEAF_TYPES | "a list" | "an object";

/** What a field holds, in all rows so far. */
interface Shape {
  name: string;
  kind: Kind;
  /** This row settled its kind. */
  since: string;
  /** This row was the first with a whole number that a double would round. */
  longSince?: string;
  /** A list's only child is called "element". */
  children: Map<string, Shape>;
}

function unfit(place: string, name: string, fault: string): GelatoError {
  const remedy = "Mend it, or write a .jsonl file, which takes any rows";
  return new GelatoError("INVALID_INPUT", `${place}: "${name}" ${fault}. ${remedy}.`);
}

function classify(value: unknown): Kind {
  if (value === null || value === undefined) return "nothing";
  if (typeof value === "boolean") return "true or false";
  if (ArrayBuffer.isView(value)) return "bytes"; // a table's images in base64
  if (typeof value === "object") return Array.isArray(value) ? "a list" : "an object";
  const spelling = numberSpelling(value);
  return spelling === undefined ? "text" : /^-?\d+$/.test(spelling) ? "a whole number" : "a fraction";
}

class Shapes {
  readonly root: Shape = { name: "", kind: "an object", since: "", children: new Map() };
  private fields = 0;

  widen(shape: Shape, value: unknown, place: string): void {
    const kind = classify(value);
    if (kind === "nothing") return;
    if (shape.kind === "nothing" || (shape.kind === "a whole number" && kind === "a fraction"))
      Object.assign(shape, { kind, since: place });
    if (shape.kind !== kind && !(shape.kind === "a fraction" && kind === "a whole number"))
      throw unfit(
        place,
        shape.name,
        `is ${kind}, but ${shape.kind} in ${shape.since}, and a parquet column has one type`,
      );
    if (kind === "a whole number") {
      const whole = BigInt(numberSpelling(value) ?? 0);
      if (BigInt.asIntN(64, whole) !== whole) throw unfit(place, shape.name, "does not fit in 64 bits");
      if (BigInt(Number(whole)) !== whole) shape.longSince ??= place;
    }
    if (shape.longSince && shape.kind === "a fraction")
      throw unfit(shape.longSince, shape.name, `would be rounded, since it is a fraction in ${shape.since}`);
    if (kind === "text" && /\p{Cs}/u.test(String(value))) throw unfit(place, shape.name, "has half of a character");
    if (Array.isArray(value)) {
      const element = this.ensureChild(shape, "element", `${shape.name}[]`, place);
      for (const item of value) this.widen(element, item, place);
    } else if (kind === "an object") {
      for (const [key, cell] of Object.entries(value as object))
        this.widen(this.ensureChild(shape, key, shape.name ? `${shape.name}.${key}` : key, place), cell, place);
    }
  }

  private ensureChild({ children }: Shape, key: string, name: string, place: string): Shape {
    const known = children.get(key);
    if (known) return known;
    if (++this.fields > MOST_FIELDS) throw unfit(place, name, `is past the limit of ${MOST_FIELDS} different fields`);
    const child: Shape = { name, kind: "nothing", since: place, children: new Map() };
    children.set(key, child);
    return child;
  }
}

function describe(name: string, shape: Shape): SchemaElement[] {
  const { kind, children } = shape;
  const inner = [...children].flatMap(([key, child]) => describe(key, child));
  if (kind === "a list") return listElements(name, inner);
  if (kind !== "an object") return [{ name, repetition_type: "OPTIONAL", ...LEAF_TYPES[kind] }];
  if (children.size === 0)
    throw unfit(shape.since, shape.name, "is always an empty object, which parquet cannot store");
  return [{ name, repetition_type: shape.name ? "OPTIONAL" : "REQUIRED", num_children: children.size }, ...inner];
}

function fit(shape: Shape | undefined, value: unknown): unknown {
  if (value === null || !shape) return null;
  if (shape.kind === "a whole number") return BigInt(numberSpelling(value) ?? 0);
  if (shape.kind === "a fraction") return Number(numberSpelling(value));
  if (typeof value === "string") return Buffer.from(plainString(value));
  if (Array.isArray(value)) return physicalList(value, (item) => fit(shape.children.get("element"), item));
  if (shape.kind !== "an object") return value;
  const cells = Object.create(null); // a row that lacks "constructor" must not inherit one
  for (const [key, cell] of Object.entries(value as object)) cells[key] = fit(shape.children.get(key), cell);
  return cells;
}

/** Reads the rows once for their types, and again for their values. */
export async function typeJson(parts: readonly Part[], signal: AbortSignal | undefined): Promise<TypedRows> {
  const shapes = new Shapes();
  for (const part of parts) {
    for await (const rows of readExactRows(part)) {
      signal?.throwIfAborted();
      for (const { number, value } of rows) shapes.widen(shapes.root, value, `${part.source.path}, row ${number}`);
    }
  }
  return {
    schema: describe("schema", shapes.root),
    metadata: [],
    async *batches() {
      for (const part of parts)
        for await (const rows of readExactRows(part)) yield rows.map(({ value }) => fit(shapes.root, value));
    },
  };
}
