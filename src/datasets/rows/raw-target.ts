import type { Box } from "../../geometry/shapes.js";
import { printable } from "../../support/text.js";
import { isRecord, parseNested } from "./cells.js";
import { Fields, foldName } from "./fields.js";

export const ORDERS = ["xyxy", "xywh"] as const;
export type Order = (typeof ORDERS)[number];

/** A target's numbers as they are written. `order` is set where the field's name tells it. */
export type RawTarget =
  | RawBox
  | { kind: "polygon"; numbers: number[] }
  /** A refusal is `implied` by a box of zeros or of -1, as MAI-UI's and UI-Venus's files write an absent target. */
  | { kind: "refusal"; numbers: number[]; implied?: boolean };
export type RawBox = { kind: "box"; numbers: number[]; field: string; order?: Order };

/** The one column that holds a file's boxes. */
export interface BoxColumn {
  field: string;
  order?: Order;
  /** Its name says that it does not hold pixels. */
  isShare?: boolean;
  /** More than four numbers are a polygon. */
  mayBePolygon?: boolean;
}

/** The training files of Gelato, GUI-G2, GUI-R1, ms-swift, verl and EasyR1 have these. */
const TRAINING_COLUMNS: BoxColumn[] = [
  { field: "normalized_bbox", order: "xyxy", isShare: true, mayBePolygon: true },
  { field: "abs_box", order: "xyxy" },
  { field: "rela_box", order: "xyxy", isShare: true },
  { field: "gt_bbox" },
  { field: "objects.bbox", order: "xyxy" },
  { field: "reward_model.ground_truth" },
  { field: "answer" },
];

const LISTS: [field: string, order?: Order][] = [
  ["bbox_xyxy", "xyxy"],
  ["bbox_xywh", "xywh"],
  ["box_coordinates", "xywh"],
  ["bbox"],
  ["box"],
  ["bounding_box"],
];

const ROWS_FOR_BOXES = 100;

const COLUMNS = (
  [
    ["x1 y1 x2 y2", "xyxy"],
    ["x0 y0 x1 y1", "xyxy"],
    ["x_min y_min x_max y_max", "xyxy"],
    ["left top right bottom", "xyxy"],
    ["x y width height", "xywh"],
    ["x y w h", "xywh"],
    ["left top width height", "xywh"],
  ] as const
).flatMap(([names, order]) =>
  ["", "bbox.", "box."].map((prefix) => ({ fields: names.split(" ").map((name) => prefix + name), order })),
);
const COLUMN_KEYS = COLUMNS.map(({ fields: [first = ""] }) => foldName(first));

export function cornersIn([left = 0, top = 0, third = 0, fourth = 0]: readonly number[], order: Order): Box {
  return order === "xywh" ? [left, top, left + third, top + fourth] : [left, top, third, fourth];
}

/** The first box is the one that counts. The others are read only on demand, since reading can add a fault. */
export function* listBoxes(row: Fields): Generator<RawBox> {
  for (const [field, order] of LISTS) {
    if (row.has(field)) yield { kind: "box", field, order, numbers: row.numbers(field) ?? [] };
  }
  // Few rows have any of these, and this is the quick way to learn it.
  if (!COLUMN_KEYS.some((key) => row.values.has(key))) return;
  for (const { fields, order } of COLUMNS) {
    if (!fields.every((name) => row.has(name))) continue;
    yield { kind: "box", field: fields.join(", "), order, numbers: fields.map((name) => row.number(name) ?? 0) };
  }
}

/** Finds the column of boxes that the user names, or one that has none of the usual names. */
export function findBoxColumn(
  rows: readonly Fields[],
  named: string | undefined,
  isTraining: boolean,
): BoxColumn | undefined {
  if (named) {
    const isNamed = (field: string): boolean => foldName(field) === foldName(named);
    const order = [...LISTS, ...COLUMNS.map(({ fields, order }) => [fields.join(), order] as const)].find(([field]) =>
      isNamed(field),
    )?.[1];
    return { order, ...TRAINING_COLUMNS.find(({ field }) => isNamed(field)), field: named };
  }
  const found = TRAINING_COLUMNS.find(({ field }) =>
    rows.slice(0, ROWS_FOR_BOXES).some((row) => (row.cell(field) ?? "") !== ""),
  );
  // Gelato's rows have a `bbox` too, whose name tells less.
  if (isTraining && found?.order) return found;
  const hasUsual = (row: Fields): boolean =>
    row.which([...LISTS.map(([field]) => field), "polygon_xy", "polygon", "box_type"]) !== undefined ||
    COLUMNS.some(({ fields }) => fields.every((name) => row.has(name)));
  return found && !rows.some(hasUsual) ? found : undefined;
}

/** The cell is a list, text, an object with a box, or JSON of those. A name with three commas is four columns. */
function readBox(row: Fields, { field, order }: BoxColumn): RawBox | undefined {
  const names = field.split(",").map((name) => name.trim());
  const cells = names.length === 4 ? names.map((name) => row.cell(name) ?? "") : [];
  const cell = parseNested(cells.some((one) => one !== "") ? cells : row.cell(field));
  if (!isRecord(cell)) {
    // Models write them in tags: <box>[1, 2, 3, 4]</box>.
    const numbers = row.numbersIn(typeof cell === "string" ? cell.replace(/<[^<>]*>/g, " ") : cell, printable(field));
    return numbers && { kind: "box", field, order, numbers };
  }
  const inner = new Fields(cell);
  const key = inner.which(["gt_bbox", "bbox_2d"]);
  const [box = key ? readBox(inner, { field: key }) : undefined] = listBoxes(inner);
  row.faults.push(...inner.faults);
  return box && { ...box, field, order: box.order ?? order };
}

export const NO_TARGET = 'it has no target. Give "bbox_xyxy", or x1, y1, x2 and y2, or a "box_type" of refusal';

/** What a row's benchmark says of its target, where the row has no `box_type`. */
export interface Expected {
  /** It asks for a refusal, unless it has a box. */
  absent?: boolean;
  /** Its box's field may hold a polygon. */
  polygon?: boolean;
  /** This column takes the place of the usual fields. */
  column?: BoxColumn;
}

/** Gives the row's target, or what is wrong with it. */
export function readRawTarget(row: Fields, expected: Expected = {}): RawTarget | string {
  const type = row.text("box_type")?.toLowerCase() ?? "bbox";
  if (!["bbox", "polygon", "refusal"].includes(type)) return '"box_type" must be bbox, polygon or refusal';
  const { column } = expected;
  const [box] = column ? [readBox(row, column)] : listBoxes(row);
  if (type === "refusal") return { kind: "refusal", numbers: box?.numbers ?? [] };
  const isNamed = column && box?.numbers.length;
  const corners = isNamed ? [] : (row.numbers("polygon_xy") ?? row.numbers("polygon") ?? []);
  const isBlank = box?.numbers.length === 4 && [0, -1].some((blank) => box.numbers.every((value) => value === blank));
  if (corners.length === 0 && (isBlank || (expected.absent && !box?.numbers.length)))
    return { kind: "refusal", numbers: isBlank ? box.numbers : [0, 0, 0, 0], implied: !expected.absent };
  if (corners.length === 0 && type === "polygon" && box?.field === "box_coordinates" && box.numbers.length === 4) {
    // The Hub's copy of OSWorld-G keeps only two corners of each polygon.
    return { ...box, order: "xyxy", numbers: row.numbers("mimo_bbox") ?? box.numbers };
  }
  const mayBePolygon = expected.polygon || column?.mayBePolygon;
  if (corners.length > 0 || type === "polygon" || (mayBePolygon && box && box.numbers.length > 4)) {
    const numbers = corners.length > 0 ? corners : (box?.numbers ?? []);
    const isSound = numbers.length >= 6 && numbers.length % 2 === 0;
    return isSound ? { kind: "polygon", numbers } : '"polygon_xy" must list x, y for three corners or more';
  }
  if (!box) return NO_TARGET;
  return box.numbers.length === 4 ? box : `"${printable(box.field)}" must hold four numbers, not ${box.numbers.length}`;
}
