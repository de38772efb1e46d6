import type { Fields } from "./fields.js";

export type Order = "xyxy" | "xywh";

/** A target's numbers as they are written. `order` is set where the field's name tells it. */
export type Outline =
  | BoxOutline
  | { kind: "polygon"; numbers: number[] }
  /** `implied` by a box of zeros, as MAI-UI's copy of OSWorld-G writes an absent target. */
  | { kind: "refusal"; numbers: number[]; implied?: boolean };
export type BoxOutline = { kind: "box"; numbers: number[]; field: string; order?: Order };

const LISTS: [field: string, order?: Order][] = [
  ["bbox_xyxy", "xyxy"],
  ["bbox_xywh", "xywh"],
  ["box_coordinates", "xywh"],
  ["bbox"],
  ["box"],
  ["bounding_box"],
];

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

/** Names a second box of the row that cannot be the same as the one that is taken. */
export function rivalBox(row: Fields, taken: BoxOutline): string | undefined {
  const readings = ({
    numbers: [x = 0, y = 0, third = 0, fourth = 0],
    order,
  }: Omit<BoxOutline, "kind">): number[][] => [
    ...(order === "xywh" ? [] : [[x, y, third, fourth]]),
    ...(order === "xyxy" ? [] : [[x, y, x + third, y + fourth]]),
  ];
  const isNear = (a: number[], b: number[]): boolean => a.every((value, at) => Math.abs(value - (b[at] ?? 0)) <= 1);
  const boxes = [
    ...LISTS.flatMap(([field, order]) => (row.has(field) ? { field, order, numbers: row.numbers(field) ?? [] } : [])),
    ...COLUMNS.filter(({ fields }) => fields.every((name) => row.has(name))).map(({ fields, order }) => ({
      field: fields.join(", "),
      order,
      numbers: fields.map((name) => row.number(name) ?? 0),
    })),
  ];
  return boxes.find((box) => !readings(box).some((one) => readings(taken).some((other) => isNear(one, other))))?.field;
}

function boxOf(row: Fields): BoxOutline | undefined {
  const [field, order] = LISTS.find(([name]) => row.has(name)) ?? [];
  if (field) return { kind: "box", field, order, numbers: row.numbers(field) ?? [] };
  const columns = COLUMNS.find(({ fields }) => fields.every((name) => row.has(name)));
  const numbers = columns?.fields.map((name) => row.number(name) ?? 0) ?? [];
  return columns && { kind: "box", field: columns.fields.join(", "), order: columns.order, numbers };
}

/** The row's target, or what is wrong with it. */
export function outlineOf(row: Fields): Outline | string {
  const type = row.text("box_type")?.toLowerCase() ?? "bbox";
  if (!["bbox", "polygon", "refusal"].includes(type)) return '"box_type" must be bbox, polygon or refusal';
  const box = boxOf(row);
  if (type === "refusal") return { kind: "refusal", numbers: box?.numbers ?? [] };
  const corners = row.numbers("polygon_xy") ?? row.numbers("polygon") ?? [];
  if (corners.length === 0 && box?.numbers.length === 4 && box.numbers.every((value) => value === 0))
    return { kind: "refusal", numbers: box.numbers, implied: true };
  if (corners.length === 0 && type === "polygon" && box?.field === "box_coordinates" && box.numbers.length === 4) {
    // The Hub's copy of OSWorld-G keeps only two corners of each polygon.
    return { ...box, order: "xyxy", numbers: row.numbers("mimo_bbox") ?? box.numbers };
  }
  if (corners.length > 0 || type === "polygon") {
    const numbers = corners.length > 0 ? corners : (box?.numbers ?? []);
    const isSound = numbers.length >= 6 && numbers.length % 2 === 0;
    return isSound ? { kind: "polygon", numbers } : '"polygon_xy" must list x, y for three corners or more';
  }
  if (!box) return 'it has no target. Give "bbox_xyxy", or x1, y1, x2 and y2, or a "box_type" of refusal';
  return box.numbers.length === 4 ? box : `"${box.field}" must hold four numbers, not ${box.numbers.length}`;
}
