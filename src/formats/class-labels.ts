/** `datasets` stores a ClassLabel as a number, and its names in the file's metadata. */
import { z } from "zod";
import { parseJson } from "../support/json.js";
import { damaged } from "./byte-ranges.js";
import type { RowSource } from "./rows.js";

type Convert = (cell: unknown) => unknown;

/** A sample without a label has this number. */
const UNLABELLED = -1;

const record = z.record(z.string(), z.unknown());
const metadata = z.object({ info: z.object({ features: record }) });
const classLabel = z.object({ _type: z.literal("ClassLabel"), names: z.array(z.string()) });
const list = z.object({ _type: z.string(), feature: record });

/** The result is undefined for a feature that holds no ClassLabel. */
function makeConverter(feature: unknown): Convert | undefined {
  const item = Array.isArray(feature) ? feature[0] : list.safeParse(feature).data?.feature;
  if (item) return makeConverter(item);
  const names = classLabel.safeParse(feature).data?.names;
  const fields = Object.entries(record.safeParse(feature).data ?? {}).flatMap(([name, inner]) => {
    const convert = makeConverter(inner);
    return convert ? { name, convert } : [];
  });
  if (!names && fields.length === 0) return undefined;
  return function convertCell(cell): unknown {
    if (Array.isArray(cell)) return cell.map(convertCell);
    if (names && (typeof cell === "bigint" || typeof cell === "number"))
      return Number(cell) === UNLABELLED ? null : (names[Number(cell)] ?? cell);
    if (typeof cell !== "object" || cell === null) return cell;
    const struct = cell as Record<string, unknown>;
    for (const { name, convert } of fields) if (Object.hasOwn(struct, name)) struct[name] = convert(struct[name]);
    return struct;
  };
}

function readFeatures(text: string): unknown {
  try {
    return metadata.safeParse(parseJson(text)).data?.info.features;
  } catch (error) {
    throw damaged("its features are not JSON", error);
  }
}

/** Gives each ClassLabel by its name. `text` is the file's metadata under the key "huggingface". */
export function withClassNames(source: RowSource, text: string | undefined): RowSource {
  const convert = text && makeConverter(readFeatures(text));
  if (!convert) return source;
  return {
    ...source,
    async *batches() {
      for await (const rows of source.batches()) yield rows.map((row) => ({ ...row, value: convert(row.value) }));
    },
  };
}
