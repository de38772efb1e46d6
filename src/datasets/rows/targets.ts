/** Gives samples their targets, by the convention that the first window's boxes tell. */
import { isInverted } from "../../geometry/shapes.js";
import { measureImages } from "../../images/decode.js";
import type { BoxFormat } from "../../options/names.js";
import type { Finding } from "../../support/findings.js";
import { type BadRow, type Sample, toBadRow } from "../sample.js";
import {
  adviseOnInverted,
  areSlips,
  type Convention,
  describeOtherUnit,
  needsSizes,
  parseBoxFormat,
  type SizedTarget,
  tellConvention,
  toTarget,
} from "./boxes.js";
import type { Format } from "./formats.js";
import { cornersIn } from "./raw-target.js";
import { RowFindings } from "./row-findings.js";

export type PartialSample = Omit<Sample, "target" | "bbox"> & SizedTarget;

/** Sets their images' sizes, and gives the reason for each one that cannot be read. */
async function measure(partials: readonly PartialSample[]): Promise<Map<PartialSample, string>> {
  const unread = new Map<PartialSample, string>();
  const unmeasured = partials.filter(({ measuredSize }) => !measuredSize);
  const sizes = await measureImages(unmeasured.flatMap(({ image }) => (image ? [image] : [])));
  for (const partial of unmeasured) {
    const size = partial.image && sizes.get(partial.image);
    if (size instanceof Error) unread.set(partial, size.message);
    else if (size) [partial.size, partial.measuredSize] = [size, size];
  }
  return unread;
}

export async function findConvention(
  partials: PartialSample[],
  format: Format,
  boxFormat: BoxFormat,
): Promise<Convention> {
  if (boxFormat !== "auto") return parseBoxFormat(boxFormat);
  if (needsSizes(partials)) await measure(partials);
  return tellConvention(partials, format);
}

const couldBeGrouped = (value: number): boolean => value < 10 && /^[1-9]\.\d{1,3}$/.test(String(value));

/** Some spreadsheets write 1231 as 1.231. A file that really has parts of pixels has others too. */
class GroupedThousands {
  private hasOtherFraction = false;
  private hasPlainThousand = false;
  /** A plain thousand in any later row weakens the finding, so both forms of it are kept. */
  private readonly strong = new RowFindings();
  private readonly weak = new RowFindings();

  add({ place, raw }: PartialSample, { order = "xyxy" }: Convention): void {
    const { numbers } = raw;
    this.hasOtherFraction ||= numbers.some((value) => !Number.isInteger(value) && !couldBeGrouped(value));
    this.hasPlainThousand ||= numbers.some((value) => value >= 1000);
    const value = numbers.find((one) => !Number.isInteger(one))?.toFixed(3);
    if (!value || this.hasOtherFraction) return;
    const regrouped = numbers.map((one) => (couldBeGrouped(one) ? 1000 * one : one));
    const isLikely = raw.kind !== "box" || !isInverted(cornersIn(regrouped, raw.order ?? order));
    const text = `${value} is read as under ten pixels`;
    const remedy = "If its point marks thousands, save the file without such marks.";
    const code = isLikely ? "implausible-boxes" : "odd-boxes";
    this.strong.add(place, { kind: code, code, text, remedy });
    this.weak.add(place, { kind: "grouped", code: "odd-boxes", text, remedy });
  }

  get findings(): Finding[] {
    return this.hasOtherFraction ? [] : (this.hasPlainThousand ? this.weak : this.strong).findings;
  }
}

export class TargetReader {
  private readonly thousands = new GroupedThousands();
  private readonly counts = { boxes: 0, inverted: 0 };

  constructor(private readonly rowFindings: RowFindings) {}

  get findings(): Finding[] {
    return this.thousands.findings;
  }

  /** A row that does not fit the convention goes to `badRows`, and is never a miss. */
  async read(
    partials: readonly PartialSample[],
    { convention, format }: { convention: Convention; format: Format },
    badRows: BadRow[],
  ): Promise<Sample[]> {
    const unread = convention.side ? await measure(partials) : undefined;
    const samples: Sample[] = [];
    const inverted = new Map<Sample, string>();
    for (const partial of partials) {
      const { raw, size, ...given } = partial;
      const fault =
        (!convention.overrides && describeOtherUnit(partial, convention)) || (!size && unread?.get(partial));
      const target = fault || toTarget(partial, convention, format);
      if (typeof target === "string") {
        badRows.push(toBadRow(partial, target));
        continue;
      }
      if (!convention.side) this.thousands.add(partial, convention);
      const bbox = target.kind === "box" ? target.box : target.kind === "polygon" ? target.corners.flat() : raw.numbers;
      const sample = Object.assign(given, { target, bbox });
      samples.push(sample);
      if (raw.kind === "box" && target.kind === "box" && isInverted(target.box))
        inverted.set(sample, `"${raw.field}" [${raw.numbers.join(", ")}] ends before it starts`);
    }
    const boxes = partials.filter(({ raw }) => raw.kind === "box");
    if (this.noteSlips(inverted, boxes.length)) return samples;
    await measure(boxes);
    const advice = adviseOnInverted(boxes, inverted.size, convention, format);
    for (const [sample, fault] of inverted) badRows.push(toBadRow(sample, `${fault}. ${advice}`));
    return samples.filter((sample) => !inverted.has(sample));
  }

  /** Inverted boxes count as misses if they are few in their window, or few in all the rows so far. */
  private noteSlips(inverted: ReadonlyMap<Sample, string>, boxes: number): boolean {
    this.counts.boxes += boxes;
    this.counts.inverted += inverted.size;
    if (!areSlips(inverted.size, boxes) && !areSlips(this.counts.inverted, this.counts.boxes)) return false;
    for (const [{ place }, fault] of inverted) {
      const text = `${fault}, so it counts as a miss`;
      this.rowFindings.add(place, { kind: "inverted", code: "odd-boxes", text, remedy: "Put its corners in order." });
    }
    return true;
  }
}
