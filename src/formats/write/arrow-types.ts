/** Arrow's types as pyarrow stores them in parquet. Arrow's own schema goes with them, and restores the rest. */
import { type Field, Precision, TimeUnit, Type } from "@uwdata/flechette";
import type { FieldRepetitionType, SchemaElement } from "hyparquet";
import { childFields } from "../arrow/check-batch.js";
import { isJson } from "../arrow/rows.js";
import { listElements, physicalList } from "../parquet/schema.js";

interface Stored {
  elements: SchemaElement[];
  /** Turns an exact value of the Arrow reader into the physical one. */
  convert(cell: unknown): unknown;
}

const DAY_MS = 86_400_000;
/** They are indexed by Arrow's `TimeUnit`. Parquet has no seconds. */
const UNITS = ["MILLIS", "MILLIS", "MICROS", "NANOS"] as const;

const same = (cell: unknown): unknown => cell;

function stored<Cell>(elements: SchemaElement[], convert: (cell: Cell) => unknown): Stored {
  return { elements, convert: (cell) => (cell === null || cell === undefined ? null : convert(cell as Cell)) };
}

export function storeFields(name: string, fields: readonly Field[], repetition_type: FieldRepetitionType): Stored {
  if (fields.length === 0) throw new Error(`"${name}" is a struct with no fields, which parquet cannot store`);
  const children = fields.map((field) => ({ key: field.name, ...storeField(field.name, field) }));
  return stored<Record<string, unknown>>(
    [{ name, repetition_type, num_children: fields.length }, ...children.flatMap(({ elements }) => elements)],
    (struct) => Object.fromEntries(children.map(({ key, convert }) => [key, convert(struct[key])])),
  );
}

function storeMap(name: string, entries: Field): Stored {
  const [keys, items] = childFields(entries.type);
  const [key, value] = [storeField("key", keys as Field), storeField("value", items as Field)];
  return stored<[unknown, unknown][]>(
    [
      { name, repetition_type: "OPTIONAL", num_children: 1, converted_type: "MAP", logical_type: { type: "MAP" } },
      { name: "key_value", repetition_type: "REPEATED", num_children: 2 },
      ...key.elements.map((one, index): SchemaElement => (index === 0 ? { ...one, repetition_type: "REQUIRED" } : one)),
      ...value.elements,
    ],
    (map) => ({ key_value: map.map((entry) => ({ key: key.convert(entry[0]), value: value.convert(entry[1]) })) }),
  );
}

function storeField(name: string, { type, metadata }: Pick<Field, "type" | "metadata">): Stored {
  const leaf = <Cell>(element: Partial<SchemaElement>, convert: (cell: Cell) => unknown = same): Stored =>
    stored([{ name, repetition_type: "OPTIONAL", ...element }], convert);
  switch (type.typeId) {
    case Type.Null:
      return leaf({ type: "INT32", logical_type: { type: "NULL" } });
    case Type.Bool:
      return leaf({ type: "BOOLEAN" });
    case Type.Int: {
      const { bitWidth, signed: isSigned } = type;
      const logical_type = { type: "INTEGER", bitWidth, isSigned } as const;
      return bitWidth === 64
        ? leaf<bigint>({ type: "INT64", logical_type }, (whole) => BigInt.asIntN(64, whole))
        : leaf<number>({ type: "INT32", logical_type }, (whole) => whole | 0);
    }
    case Type.Float:
      return type.precision === Precision.HALF
        ? leaf({ type: "FIXED_LEN_BYTE_ARRAY", type_length: 2, logical_type: { type: "FLOAT16" } })
        : leaf({ type: type.precision === Precision.SINGLE ? "FLOAT" : "DOUBLE" });
    case Type.Utf8:
    case Type.LargeUtf8:
    case Type.Utf8View: {
      const [older, newer] = isJson({ type, metadata }) ? (["JSON", "JSON"] as const) : (["UTF8", "STRING"] as const);
      return leaf<string>({ type: "BYTE_ARRAY", converted_type: older, logical_type: { type: newer } }, Buffer.from);
    }
    case Type.Binary:
    case Type.LargeBinary:
    case Type.BinaryView:
      return leaf({ type: "BYTE_ARRAY" });
    case Type.FixedSizeBinary:
      return leaf({ type: "FIXED_LEN_BYTE_ARRAY", type_length: type.stride });
    case Type.Decimal: {
      const { precision, scale, bitWidth } = type;
      const meaning = { converted_type: "DECIMAL", logical_type: { type: "DECIMAL", precision, scale } } as const;
      const element = { type: "FIXED_LEN_BYTE_ARRAY", type_length: bitWidth / 8, precision, scale } as const;
      return leaf<bigint>({ ...element, ...meaning }, (unscaled) => {
        const digits = BigInt.asUintN(bitWidth, BigInt(unscaled)).toString(16);
        return Buffer.from(digits.padStart(bitWidth / 4, "0"), "hex");
      });
    }
    case Type.Date:
      return leaf<Date>({ type: "INT32", converted_type: "DATE", logical_type: { type: "DATE" } }, (date) =>
        Math.floor(Number(date) / DAY_MS),
      );
    case Type.Time:
      return leaf<number>(
        {
          type: type.bitWidth === 32 ? "INT32" : "INT64",
          logical_type: { type: "TIME", isAdjustedToUTC: false, unit: UNITS[type.unit] },
        },
        (ticks) => (type.unit === TimeUnit.SECOND ? ticks * 1000 : ticks),
      );
    case Type.Timestamp:
      return leaf<bigint>(
        {
          type: "INT64",
          logical_type: { type: "TIMESTAMP", isAdjustedToUTC: Boolean(type.timezone), unit: UNITS[type.unit] },
        },
        (ticks) => (type.unit === TimeUnit.SECOND ? ticks * 1000n : ticks),
      );
    case Type.Duration:
      return leaf({ type: "INT64" });
    case Type.Dictionary:
      return storeField(name, { type: type.dictionary, metadata });
    case Type.List:
    case Type.LargeList:
    case Type.FixedSizeList:
    case Type.ListView:
    case Type.LargeListView: {
      const { elements, convert } = storeField("element", type.children[0] as Field);
      return stored<unknown[]>(listElements(name, elements), (list) => physicalList(list, convert));
    }
    case Type.Struct:
      return storeFields(name, type.children, "OPTIONAL");
    case Type.Map:
      return storeMap(name, type.children[0]);
    default:
      throw new Error(`"${name}" is a union, an interval or run-end encoded, which parquet cannot store`);
  }
}
