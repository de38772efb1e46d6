/** Typed rows as JSON lines, with every number spelt exactly. */
import { parquetSchema, type SchemaElement, type SchemaTree } from "hyparquet";
import { DEFAULT_PARSERS } from "../parquet/hyparquet.js";
import { asBuffer } from "./exact-json.js";
import type { TypedRows } from "./part.js";

const DIGITS = { MILLIS: 3, MICROS: 6, NANOS: 9 };
const DAY_SECONDS = 86_400;
/** 1970 starts on this Julian day. */
const EPOCH_DAY = 2_440_588n;

/** Gives the JSON text of a physical value. */
type Speller = (value: unknown) => string;

/** Python spells it so, which keeps it a float there. JSON has no NaN or infinity, and pandas too writes null. */
function spellFraction(value: number): string {
  if (!Number.isFinite(value)) return "null";
  const spelling = Object.is(value, -0) ? "-0" : String(value);
  return /^-?\d+$/.test(spelling) ? `${spelling}.0` : spelling;
}

/** Gives ISO 8601, to the last digit that is stored. */
function formatTime(ticks: bigint, digits: number): string {
  const second = 10n ** BigInt(digits);
  const part = ((ticks % second) + second) % second;
  const whole = new Date(Number((ticks - part) / second) * 1000).toISOString().slice(0, -5);
  return part === 0n ? whole : `${whole}.${String(part).padStart(digits, "0")}`;
}

function spellDecimal(value: unknown, scale: number): string {
  const isBytes = ArrayBuffer.isView(value);
  const unscaled = isBytes
    ? BigInt.asIntN(8 * value.byteLength, BigInt(`0x0${asBuffer(value).toString("hex")}`))
    : BigInt(value as number);
  const digits = String(unscaled < 0n ? -unscaled : unscaled).padStart(scale + 1, "0");
  const point = digits.length - scale;
  return `${unscaled < 0n ? "-" : ""}${digits.slice(0, point)}${scale > 0 ? "." : ""}${digits.slice(point)}`;
}

function makeLeafSpeller(element: SchemaElement): Speller {
  const { type, logical_type: logical, scale } = element;
  const older = element.converted_type ?? "";
  const meaning = logical?.type ?? older.replace(/_(MILLIS|MICROS)$/, "");
  const digits = DIGITS[logical && "unit" in logical ? logical.unit : older.endsWith("MILLIS") ? "MILLIS" : "MICROS"];
  const zone = logical && "isAdjustedToUTC" in logical && !logical.isAdjustedToUTC ? "" : "Z";
  if (meaning === "DECIMAL")
    return (value) => spellDecimal(value, logical?.type === "DECIMAL" ? logical.scale : (scale ?? 0));
  if (meaning === "DATE") return (value) => `"${formatTime(BigInt(Number(value) * DAY_SECONDS), 0).split("T")[0]}"`;
  if (meaning === "TIME") return (value) => `"${formatTime(BigInt(value as number), digits).split("T")[1]}"`;
  if (meaning === "TIMESTAMP") return (value) => `"${formatTime(value as bigint, digits)}${zone}"`;
  if (meaning === "UUID") return (value) => `"${DEFAULT_PARSERS.uuidFromBytes(asBuffer(value))}"`;
  if (["STRING", "UTF8", "ENUM", "JSON"].includes(meaning)) return (value) => JSON.stringify(String(asBuffer(value)));
  if (type === "FLOAT" || type === "DOUBLE" || meaning === "FLOAT16") return (value) => spellFraction(value as number);
  if (type === "INT96")
    return (value) => {
      const days = BigInt(asBuffer(value).readUInt32LE(8)) - EPOCH_DAY;
      return `"${formatTime(days * BigInt(DAY_SECONDS * 1e9) + asBuffer(value).readBigInt64LE(), 9)}"`;
    };
  if (type?.endsWith("BYTE_ARRAY")) return (value) => `"${asBuffer(value).toString("base64")}"`;
  const isUnsigned = logical?.type === "INTEGER" ? !logical.isSigned : older.startsWith("UINT");
  return isUnsigned ? (value) => String(BigInt.asUintN(type === "INT32" ? 32 : 64, BigInt(value as number))) : String;
}

/** It spells one field of a group. */
function makeFieldSpeller(node: SchemaTree, spell = makeSpeller(node)): Speller {
  const { name, repetition_type } = node.element;
  return (group) => {
    const value = (group as Record<string, unknown>)[name];
    if (value === null || value === undefined) return "null";
    return repetition_type === "REPEATED" ? `[${(value as unknown[]).map(spell).join()}]` : spell(value);
  };
}

function makeSpeller({ element, children }: SchemaTree): Speller {
  const [inner] = children;
  if (!inner) return makeLeafSpeller(element);
  const { converted_type: meaning } = element;
  const [first, second] = meaning ? inner.children.map((child) => makeFieldSpeller(child)) : [];
  if (meaning === "LIST") return makeFieldSpeller(inner, second ? undefined : first);
  if (meaning === "MAP" && first && second) {
    const quote = (key: string): string => (key.startsWith('"') ? key : JSON.stringify(key));
    const spellPairs = makeFieldSpeller(inner, (pair) => `${quote(first(pair))}:${second(pair)}`);
    return (map) => `{${spellPairs(map).slice(1, -1)}}`;
  }
  const fields = children.map((child) => ({ key: JSON.stringify(child.element.name), spell: makeFieldSpeller(child) }));
  return (group) => `{${fields.map(({ key, spell }) => `${key}:${spell(group)}`).join()}}`;
}

export async function* typedLines({ schema, batches }: TypedRows): AsyncGenerator<string[]> {
  const spell = makeSpeller(parquetSchema({ schema }));
  for await (const rows of batches()) yield rows.map(spell);
}
