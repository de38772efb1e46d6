import type { Size, Target } from "../geometry/shapes.js";
import type { Prompt } from "../grounding/prompts.js";
import type { ImageSource, StoredSize } from "../images/decode.js";
import type { Labels } from "../scoring/labels.js";

export interface Sample {
  /** The id is unique within its benchmark. */
  id: string;
  /** Messages name it by its file and row. */
  place: string;
  row?: { path: string; number: number };
  /** The path is as annotated, relative to the images folder. */
  imagePath: string;
  /** It is unset where no images folder is known. */
  image?: ImageSource;
  /** An embedded image has a key by its content: the start of its hash, and the name that its row gives. */
  imageKey?: string;
  /** The file's own size counts, whatever the annotation states. */
  statedSize?: Size;
  /** It is set if the header has been read already. */
  measuredSize?: StoredSize;
  instruction: string;
  /** If its row holds a whole prompt, `instruction` is only for the log and for a function. */
  prompt?: Prompt;
  /** Its value in each column of `--group-by`, if there are any. */
  groups?: Record<string, string>;
  target: Target;
  /** What the log shows for the target. */
  bbox: number[];
  labels: Labels;
  /** These categories may overlap. */
  tags: string[];
  /** Filters see all of its row, by folded name. */
  fields: ReadonlyMap<string, unknown>;
}

export interface BadRow extends Pick<Sample, "id" | "place" | "row"> {
  message: string;
  /** It is known where only the image is at fault. */
  question?: Pick<Sample, "imagePath" | "instruction">;
  isImageFault?: boolean;
}

export function toBadRow({ id, place, row }: Pick<Sample, "id" | "place" | "row">, message: string): BadRow {
  return { id, place, row, message };
}

/** Gives a line for each bad row. A bad image is named once, under its first row. */
export function describeBadRows(badRows: readonly BadRow[]): string[] {
  return badRows
    .filter(({ isImageFault, message }, index) => !isImageFault || badRows[index - 1]?.message !== message)
    .map(({ place, message }) => `${place}: ${message}`);
}
