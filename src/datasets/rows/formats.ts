/** How a file's rows are read. Its fields tell how its boxes are written, and its content which benchmark it is. */

import { type ColumnSettings, parseMapping } from "../../options/columns.js";
import type { BenchmarkFamily, Labels } from "../../scoring/labels.js";
import { detectFamily, FAMILIES, type FamilyRules, type FiledRow } from "./families.js";
import { CHINESE_FIELDS, type Fields, foldName, INSTRUCTION_FIELDS, SHAREGPT_FIELDS } from "./fields.js";
import { type Asking, tellAsking } from "./questions.js";
import { type BoxColumn, findBoxColumn, type Order } from "./raw-target.js";

export interface Format extends Omit<FamilyRules, "claims" | "order"> {
  family?: BenchmarkFamily;
  /** This is the order of a field called `bbox`, in pixels. */
  order?: Order;
  /** It has a published benchmark's fields. Its rows' ids then begin with the file's name, if it gives none. */
  isPublished: boolean;
  /** It has the columns of VLMEvalKit's files. */
  isVlmevalkit: boolean;
  isShareGpt: boolean;
  asking: Asking;
  boxColumn?: BoxColumn;
  imagePath?(row: Fields, annotated: string): string;
}

type Has = (field: string) => boolean;

/** A published benchmark's set of fields, which other benchmarks are converted to. */
interface KnownColumns extends Pick<Format, "order" | "trims" | "labels" | "imagePath"> {
  from: BenchmarkFamily;
  matches(has: Has): boolean;
}

const LAYOUTS: KnownColumns[] = [
  {
    from: "screenspot-pro",
    matches: (has) => has("bbox") && has("ui_type") && has("application") && (has("img_size") || has("group")),
    order: "xyxy",
    trims: true,
    labels: (row, file) => ({ source_file: file, group: row.label("group") }),
  },
  {
    from: "osworld-g",
    matches: (has) => has("box_coordinates") && has("box_type"),
    labels: () => ({ source_file: "OSWorld-G" }),
  },
  { from: "ui-vision", matches: (has) => has("prompt_to_evaluate"), order: "xyxy" },
  {
    from: "mmbench-gui",
    matches: (has) => has("grounding_type"),
    order: "xyxy",
    imagePath: (row, path) => (path.includes("/") || !row.has("platform") ? path : `${row.text("platform")}/${path}`),
  },
  { from: "screenspot", matches: (has) => has("bbox") && has("data_type") && has("data_source"), order: "xywh" },
];

/** Its files all call the box `bbox`, and only the code for each dataset says what that holds. */
const VLMEVALKIT_ORDERS: Partial<Record<BenchmarkFamily, Order>> = {
  "screenspot-pro": "xyxy",
  screenspot: "xywh",
  "osworld-g": "xywh",
};

/** The most telling field comes first. */
function instructionFields(isVlmevalkit: boolean, language: string | undefined): string[] {
  if (language === "cn") return CHINESE_FIELDS;
  return isVlmevalkit ? [...new Set(["instruction", "question", ...INSTRUCTION_FIELDS])] : INSTRUCTION_FIELDS;
}

export function detectFormat(rows: readonly FiledRow[], settings: ColumnSettings & { language?: string }): Format {
  const first = rows.slice(0, 100);
  const has: Has = (field) => first.some(({ row }) => row.has(field));
  const isUnified = has("bbox_xyxy") && has("source_file");
  const isVlmevalkit = has("index") && has("question") && has("bbox");
  const layout = isUnified ? undefined : LAYOUTS.find(({ matches }) => matches(has));
  // Nothing is converted to OSWorld-G's fields, and the Hub's copy of it may have no other mark.
  const family = detectFamily(rows) ?? (layout?.from === "osworld-g" ? layout.from : undefined);
  const rules = family && FAMILIES[family];

  const { language, instructionOnly } = settings;
  const [all, mapping] = [rows.map(({ row }) => row), parseMapping(settings)];
  const names = instructionFields(isVlmevalkit, language);
  const asking = tellAsking(all, names, mapping, { mayHoldPrompts: language !== "cn", instructionOnly });
  const asked = foldName(asking.column ?? "");
  const isShareGpt = SHAREGPT_FIELDS.includes(asked);
  const boxColumn = findBoxColumn(all, mapping.box, asking.column !== undefined && asking.plain.length === 0);
  const isUsualBox = !boxColumn || foldName(boxColumn.field) === "bbox";

  const isNative = layout?.from === family;
  const withSamples = rules ? `, with ${rules.title}'s samples` : "";
  const titles = [
    isUnified && "the Gelato team's unified format",
    isVlmevalkit && `VLMEvalKit's format${withSamples}`,
    rules && (isNative ? `${rules.title}'s format` : `a general format${withSamples}`),
    isShareGpt && "ShareGPT's format",
    has("reward_model.ground_truth") && "verl's format",
    ["easyr1prompt", "problem"].includes(asked) && "EasyR1's format",
  ];
  const layoutLabels = isNative || !family ? layout?.labels : undefined;
  const labels = (row: Fields, file: string): Partial<Labels> => ({
    ...layoutLabels?.(row, file),
    ...rules?.labels?.(row, file),
  });
  const order = (isVlmevalkit && family ? VLMEVALKIT_ORDERS[family] : undefined) ?? layout?.order ?? rules?.order;
  return {
    title: titles.find(Boolean) || "your own format",
    family,
    isPublished: layout !== undefined,
    isVlmevalkit,
    isShareGpt,
    asking,
    boxColumn,
    order: isUsualBox ? order : undefined,
    swapsCorners: rules?.swapsCorners,
    trims: (rules ?? layout)?.trims,
    isAbsent: rules?.isAbsent,
    labels,
    imagePath: layout?.imagePath,
  };
}
