/** Which published benchmark a file's rows belong to, whatever their fields are called, and what follows from that. */
import { familyByNames, screenSpotProApplication, screenSpotProGroup } from "../../scoring/benchmarks.js";
import { BENCHMARK_FAMILIES, type BenchmarkFamily, type Labels } from "../../scoring/labels.js";
import type { Fields } from "./fields.js";
import type { Order } from "./raw-target.js";

/** A row, with the name of its annotation file. */
export interface FiledRow {
  row: Fields;
  file: string;
}

export interface FamilyRules {
  title: string;
  /** Whether a row is this benchmark's, where its image's name and its id do not tell. */
  claims(row: Fields, file: string): boolean;
  /** Gives the labels that the row has no field for. */
  labels?(row: Fields, file: string): Partial<Labels>;
  /** The order of its boxes is set if every known copy agrees. */
  order?: Order;
  /** Its own scorer puts corners in order. */
  swapsCorners?: boolean;
  /** Spaces around an instruction are dropped, as they were for the published runs. */
  trims?: boolean;
  /** Whether a row without a box asks for a refusal. */
  isAbsent?(row: Fields, file: string): boolean;
}

const VENUS_TASK = /\b(element|spatial|visual|reason|functional|refusal)(?:ing)?_(?:grounding|spatial)\b/i;
const VENUS_IMAGE = /(?:^|\/)(web|mobile|desktop)\/(?:([^/]+)\/)?[^/]+$/;
const SCREENSPOT_PART = /screenspot_(?:v2_)?(mobile|desktop|web)(?![a-z])/i;
const SCREENSPOT_SOURCES = /^(ios|android|windows|macos|shop|forum|gitlab|tool)$/i;
const UI_VISION_SPLIT = /element_grounding_(basic|functional|spatial)/i;
const ORIGIN_FIELDS = ["task_filename", "dataset_source", "source_annotation_file", "source_file", "id"];

const readImageName = (row: Fields): string => row.image().name ?? "";
const found = (pattern: RegExp, text: string): string | undefined => pattern.exec(text)?.[1]?.toLowerCase();

/** Joins all that may name the file that a row first came in, since rows are merged, converted and copied into results. */
function describeOrigin(row: Fields, file: string): string {
  return [file, ...ORIGIN_FIELDS.map((name) => row.hint(name))].join(" ");
}

function venusTask(row: Fields, file: string): string | undefined {
  const task = found(VENUS_TASK, `${describeOrigin(row, file)} ${row.hint("category")}`);
  return task === "reason" ? "reasoning" : task;
}

function platformNamed(name: string): string | undefined {
  if (/^(mobile|ios|android)$/i.test(name)) return "mobile";
  if (/^(desktop|pc|windows|macos)$/i.test(name)) return "desktop";
  return /^web$/i.test(name) ? "web" : undefined;
}

/** `data_source` comes last, since v2 has sources such as "shop" in its desktop and mobile files too. */
function screenSpotPlatform(row: Fields, file: string): string | undefined {
  const source = row.hint("data_source") || row.hint("metadata.data_source");
  const names = [
    row.hint("platform") || row.hint("metadata.platform"),
    found(SCREENSPOT_PART, describeOrigin(row, "")),
    found(SCREENSPOT_PART, file),
    found(/(?:^|\/)(pc|mobile|web)_[^/]*$/, readImageName(row)),
    found(/(?<![a-z])(mobile|desktop|web)(?![a-z])/i, file),
    source,
  ];
  return names.map((name = "") => platformNamed(name)).find(Boolean) ?? (source ? "web" : undefined);
}

/** Copies in ScreenSpot-Pro's fields keep it in `group`. */
function readLevel(row: Fields, ...names: string[]): string {
  return ([...names, "group"].map((name) => row.hint(name)).find(Boolean) ?? "").toLowerCase();
}

function instructionType(row: Fields): string | undefined {
  const type = readLevel(row, "annotations.instr_type", "instr_type");
  // Its authors' scorer reads the numbers this way.
  return /^\d+$/.test(type) ? (type === "2" ? "implicit" : "explicit") : type;
}

export const FAMILIES: Record<BenchmarkFamily, FamilyRules> = {
  "screenspot-pro": {
    title: "ScreenSpot-Pro",
    claims: (row, file) =>
      /ScreenSpot_Pro_(Development|Creative|CAD|Scientific|Office|OS)\./.test(file) ||
      (screenSpotProGroup(row.hint("application")) !== undefined &&
        (screenSpotProGroup(file) !== undefined || /(^|\/)screenshot_2024-[\d_-]+\.png$/.test(readImageName(row)))),
    trims: true,
    labels: (row, file) => ({
      dataset_type: "screenspot-pro",
      source_file: file,
      application: screenSpotProApplication({ id: row.hint("id"), imagePath: readImageName(row) }),
    }),
  },
  "osworld-g": {
    title: "OSWorld-G",
    claims: (_, file) => /(^|_)OSWorld[-_]G(_refined)?(_sspro_format)?\./.test(file),
  },
  screenspot: {
    title: "ScreenSpot",
    claims: (row, file) =>
      SCREENSPOT_PART.test(describeOrigin(row, file)) ||
      (row.has("data_type") && SCREENSPOT_SOURCES.test(row.hint("data_source"))),
    labels: (row, file) => ({ dataset_type: "screenspot", source_file: file, platform: screenSpotPlatform(row, file) }),
  },
  "ui-vision": {
    title: "UI-Vision",
    claims: (row, file) =>
      UI_VISION_SPLIT.test(describeOrigin(row, file)) ||
      ["prompt_to_evaluate", "element_type", "category"].every((name) => row.has(name)),
    swapsCorners: true,
    labels: (row, file) => ({
      dataset_type: "ui-vision",
      source_file: file,
      application: row.label("platform"),
      split: found(UI_VISION_SPLIT, `${describeOrigin(row, "")} ${file}`) ?? found(/(basic|functional|spatial)/i, file),
    }),
  },
  "mmbench-gui": {
    title: "MMBench-GUI",
    claims: (row) =>
      /^(basic|advanced)$/.test(readLevel(row, "grounding_type")) &&
      (row.has("grounding_type") || row.hint("platform").startsWith("os_")),
    labels: (row, file) => ({
      dataset_type: "mmbench-gui",
      source_file: file,
      platform: row.text("platform"),
      split: readLevel(row, "grounding_type"),
    }),
  },
  "venusbench-gd": {
    title: "VenusBench-GD",
    // Anyone might give a file a task's name.
    claims: (row, file) =>
      /(^|_)VenusBench(-GD)?\./.test(file) ||
      (venusTask(row, file) !== undefined && (row.has("instruction_zh") || VENUS_IMAGE.test(readImageName(row)))),
    order: "xyxy",
    isAbsent: (row, file) => venusTask(row, file) === "refusal",
    labels: (row, file) => {
      const [, platform, application] = VENUS_IMAGE.exec(readImageName(row)) ?? [];
      return {
        dataset_type: "venusbench-gd",
        source_file: file,
        application,
        // Its `data_type` is the target's shape.
        ui_type: row.hint("ui_type") || row.hint("label") || "unknown",
        platform: platform ?? row.label("platform"),
        split: venusTask(row, file) ?? row.label("category"),
      };
    },
  },
  "ui-i2e-bench": {
    title: "UI-I2E-Bench",
    claims: (row, file) =>
      /^I2E[-_](bench-annotation|sspro_format)\./i.test(file) ||
      (row.has("el_type") && /^(ex|im)plicit$/.test(instructionType(row) ?? "")),
    order: "xyxy",
    labels: (row, file) => ({
      dataset_type: "ui-i2e-bench",
      source_file: file,
      ui_type: row.label("el_type"),
      platform: row.label("source", "platform")?.toLowerCase(),
      split: instructionType(row),
    }),
  },
};

const ROWS_FOR_FAMILY = 200;

/** Finds the benchmark that most rows belong to. Images' names and ids count first, since they outlive conversion. */
export function detectFamily(rows: readonly FiledRow[]): BenchmarkFamily | undefined {
  const step = Math.ceil(rows.length / ROWS_FOR_FAMILY);
  const some = rows.filter((_, index) => index % step === 0);
  return (
    familyByNames(some.map(({ row }) => ({ id: row.hint("id"), imagePath: readImageName(row) }))) ??
    BENCHMARK_FAMILIES.find(
      (family) => 2 * some.filter(({ row, file }) => FAMILIES[family].claims(row, file)).length > some.length,
    )
  );
}
