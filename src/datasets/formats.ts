/** What is particular to each published benchmark's files. Any other file is read by its fields' names alone. */
import type { BenchmarkFamily, Labels } from "../scoring/labels.js";
import type { Fields } from "./fields.js";
import type { Order } from "./outline.js";

export interface Format {
  title: string;
  family?: BenchmarkFamily;
  /** Of a field called `bbox`, in pixels. */
  order?: Order;
  /** Its own scorer puts corners in order. */
  swapsCorners?: boolean;
  /** Spaces around an instruction are dropped, as they were for the published runs. */
  trims?: boolean;
  /** `file` is the annotation file's name. */
  labels?(row: Fields, file: string): Partial<Labels>;
  imagePath?(row: Fields, annotated: string): string;
}

const OWN: Format = { title: "your own format" };

const PUBLISHED: (Format & { matches(has: (field: string) => boolean): boolean })[] = [
  {
    title: "the Gelato team's unified format",
    matches: (has) => has("bbox_xyxy") && has("source_file"),
  },
  {
    title: "ScreenSpot-Pro's format",
    family: "screenspot-pro",
    matches: (has) => has("bbox") && has("ui_type") && has("application") && (has("img_size") || has("group")),
    order: "xyxy",
    trims: true,
    labels: (_, file) => ({ dataset_type: "screenspot-pro", source_file: file }),
  },
  {
    title: "OSWorld-G's format",
    family: "osworld-g",
    matches: (has) => has("box_coordinates") && has("box_type"),
    labels: () => ({ source_file: "OSWorld-G" }),
  },
  {
    title: "UI-Vision's format",
    family: "ui-vision",
    matches: (has) => has("prompt_to_evaluate"),
    order: "xyxy",
    swapsCorners: true,
    labels: (row, file) => ({
      dataset_type: "ui-vision",
      source_file: file,
      application: row.label("platform"),
      split: /basic|functional|spatial/i.exec(file)?.[0].toLowerCase(),
    }),
  },
  {
    title: "MMBench-GUI's format",
    family: "mmbench-gui",
    matches: (has) => has("grounding_type"),
    order: "xyxy",
    labels: (row, file) => ({
      dataset_type: "mmbench-gui",
      source_file: file,
      platform: row.text("platform"),
      split: row.text("grounding_type")?.toLowerCase(),
    }),
    imagePath: (row, path) => (path.includes("/") || !row.has("platform") ? path : `${row.text("platform")}/${path}`),
  },
  {
    title: "ScreenSpot's format",
    family: "screenspot",
    matches: (has) => has("bbox") && has("data_type") && has("data_source"),
    order: "xywh",
    labels: (row, file) => ({
      dataset_type: "screenspot",
      source_file: file,
      platform: /mobile|desktop|web/i.exec(file)?.[0].toLowerCase() ?? screenSpotPlatform(row.label("data_source")),
    }),
  },
];

/** The parquet copies are one file, so the source has to tell. */
function screenSpotPlatform(source = ""): string {
  return /ios|android/i.test(source) ? "mobile" : /windows|macos/i.test(source) ? "desktop" : "web";
}

export function detectFormat(rows: readonly Fields[]): Format {
  const first = rows.slice(0, 100);
  return PUBLISHED.find(({ matches }) => matches((field) => first.some((row) => row.has(field)))) ?? OWN;
}
