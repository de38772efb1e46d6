import { startsWithImage } from "../../formats/base64.js";
import type { RowSource } from "../../formats/rows.js";
import type { Size } from "../../geometry/shapes.js";
import { askedText } from "../../grounding/prompts.js";
import type { ColumnSettings } from "../../options/columns.js";
import type { BoxFormat, LANGUAGES } from "../../options/names.js";
import { screenSpotProGroup } from "../../scoring/benchmarks.js";
import type { Labels } from "../../scoring/labels.js";
import { leavesFolder } from "../../support/disk/files.js";
import { instructionFault } from "../../support/limits.js";
import type { WantedImage } from "../images/image-files.js";
import type { Sample } from "../sample.js";
import { type Fields, fieldsText, twinsText } from "./fields.js";
import type { Format } from "./formats.js";
import { readGroups } from "./groups.js";
import type { RowQuestion } from "./questions.js";
import { type Expected, NO_TARGET, readRawTarget } from "./raw-target.js";
import type { RowFindings } from "./row-findings.js";
import type { PartialSample } from "./targets.js";

export interface RowOptions extends ColumnSettings {
  boxFormat?: BoxFormat;
  language?: (typeof LANGUAGES)[number];
  /** A downloaded file's image paths may not leave the images folder. */
  confined?: boolean;
  /** Finds the folder that holds these images. */
  findImages(images: readonly WantedImage[]): Promise<string | undefined>;
  /** Gives a sample its categories, in place of those in its row. */
  findTags?(id: string): string[];
}

type Origin = Pick<Sample, "id" | "place" | "row"> & Pick<RowSource, "columns"> & { file: string };

const TYPE_FIELDS = ["metadata.ui_type", "ui_type", "data_type", "element_type"];

export function expectTarget(
  row: Fields,
  file: string,
  { isAbsent, isVlmevalkit, family, boxColumn }: Format,
): Expected {
  return { absent: isAbsent?.(row, file), polygon: isVlmevalkit && family === "osworld-g", column: boxColumn };
}

export function readPartialSample(
  row: Fields,
  { id, place, row: source, file, columns }: Origin,
  { field, instruction, prompt }: RowQuestion,
  format: Format,
  options: RowOptions,
): PartialSample | undefined {
  // The image and the target decide the score, so twin fields are faults here.
  const [{ name: imagePath }, raw] = row.strictly(
    () => [row.image(), readRawTarget(row, expectTarget(row, file, format))] as const,
  );
  const { storedImage } = row;
  // Beside a plain instruction and an image's own column, a list of images is just another field.
  const images = imagePath === undefined || format.asking.column ? row.imageCount() : 1;
  const { boxColumn } = format;
  const imageField = row.mapping.image ?? "image_path";
  const faults = [
    images > 1 && `it has ${images} images, and a sample has one screenshot. Keep the one that its box is on`,
    images <= 1 && imagePath === undefined && `"${imageField}": is missing`,
    startsWithImage(imagePath ?? "") && "its image is in base64, with other text. Give one image, on one line",
    options.confined && leavesFolder(imagePath ?? "") && `"${imageField}" leaves the images folder`,
    instruction === undefined ? `"${field}": is missing` : instructionFault(askedText({ instruction, prompt })),
    raw === NO_TARGET && boxColumn ? `"${boxColumn.field}" holds no box` : typeof raw === "string" && raw,
  ];
  for (const fault of faults) if (fault) row.faults.push(fault);
  if ((imagePath === undefined && images <= 1) || instruction === undefined || raw === NO_TARGET)
    row.faults.push(`${row.faults.pop()}. ${fieldsText(columns ?? Object.keys(row.row))}`);
  if (imagePath === undefined || instruction === undefined || typeof raw === "string") return undefined;
  const size = row.strictly(() => readStatedSize(row));
  const types = row.which(TYPE_FIELDS);
  const labels = readLabels(row, file, format);
  const partial: PartialSample = {
    id,
    place,
    row: source,
    imagePath: (!storedImage && format.imagePath?.(row, imagePath)) || imagePath,
    image: storedImage?.source,
    imageKey: storedImage?.key,
    statedSize: size,
    size,
    instruction: format.trims ? instruction.trim() : instruction,
    raw,
    labels,
    tags:
      options.findTags?.(id) ?? row.words(types && row.isList(types) && !row.has("GUI_types") ? types : "GUI_types"),
    fields: row.values,
  };
  if (prompt) partial.prompt = prompt;
  if (options.groupBy?.length) partial.groups = readGroups(row, options.groupBy, labels);
  return partial;
}

export function noteRowFindings(
  row: Fields,
  { place, instruction, raw }: PartialSample,
  { field, rowFinding }: RowQuestion,
  rowFindings: RowFindings,
): void {
  rowFindings.rows += 1;
  for (const twins of row.twins.values()) {
    rowFindings.add(place, {
      // Such a label moves samples between the cells of a table, and so changes their mean.
      code: twins.differ && twins.isRead ? "ambiguous-rows" : "odd-rows",
      text: `${twinsText(twins)}${twins.differ ? `, and "${twins.names[1]}" is taken` : ""}`,
      remedy: "Remove or rename one of them.",
    });
  }
  if (instruction.trim() === "") {
    rowFindings.add(place, {
      kind: "empty",
      code: "odd-rows",
      text: `"${field}" is empty, and is asked as it is`,
      remedy: "Fill it in, or name another column with --field instruction=COLUMN.",
      mostShare: 1 / 4,
    });
  } else if (rowFinding) rowFindings.add(place, rowFinding);
  if (raw.kind === "refusal" && raw.implied) {
    rowFindings.add(place, {
      kind: "zeros",
      code: "odd-boxes",
      text: `the box [${raw.numbers.join(", ")}] is read as an absent target`,
      remedy: 'If it is one, give it the "box_type" refusal. If it only lacks a label, remove the row.',
      mostShare: 1 / 2,
    });
  }
}

function readStatedSize(row: Fields): Size | undefined {
  const pair = row.numbers("image_size") ?? row.numbers("img_size");
  const [width, height] = pair ?? [row.number("image_width"), row.number("image_height")];
  return width && height ? { width, height } : undefined;
}

export function readLabels(row: Fields, file: string, format: Format): Labels {
  const customary = format.labels?.(row, file) ?? {};
  const { platform, split } = customary;
  const dataset_type = row.label("dataset_type") ?? customary.dataset_type ?? "unknown";
  const application =
    row.label("metadata.application", "application", "app_name") ?? customary.application ?? "unknown";
  const group =
    dataset_type === "screenspot-pro" ? (row.label("group") ?? screenSpotProGroup(application)) : customary.group;
  const types = row.which(TYPE_FIELDS);
  const labels: Labels = {
    dataset_type,
    source_file: row.label("source_file") ?? customary.source_file ?? "unknown",
    application,
    // Several types overlap, so they are categories instead.
    ui_type: (customary.ui_type || (types && !row.isList(types) && row.text(types)) || "unknown").toLowerCase(),
    data_source: row.label("metadata.data_source", "data_source") ?? "unknown",
  };
  if (group) labels.group = group;
  if (platform) labels.platform = platform;
  if (split) labels.split = split;
  return labels;
}
