/** Signs that annotations do not mean what they were read as, which show only beside their images. */
import { groups } from "d3-array";
import { type Box, findBounds, isUnderAPixel, liesOutside, type Point, type Size } from "../geometry/shapes.js";
import type { StoredSize } from "../images/decode.js";
import { type Finding, type FindingCode, finding, invalidates } from "../support/findings.js";
import { printable } from "../support/text.js";
import { counted } from "../support/units.js";
import type { BenchmarkFacts } from "./benchmark.js";
import { areMany } from "./rows/row-findings.js";
import type { Sample } from "./sample.js";

/** What a viewer does to the stored pixels, for each EXIF orientation from 2. */
const TURNS = [
  "mirrored",
  "rotated by 180°",
  "flipped",
  "mirrored and rotated by 270°",
  "rotated by 90°",
  "mirrored and rotated by 90°",
  "rotated by 270°",
];
const CHECK_BOXES = "See the boxes with gelato-eval check, and pass the right --box-format or --images-dir.";
/** So many different boxes tell a unit. Several instructions on one box are no more evidence than one. */
const [FEWEST_BOXES, MOST_BOXES] = [12, 1000];
/** Below this chance that boxes in pixels would all lie so near the origin, the unit is in doubt. */
const LEAST_CHANCE = 0.001;

interface Counts {
  /** The samples that show the sign. */
  found: number;
  /** These count the samples that were looked at, that state a size, and that have a target. */
  seen: number;
  stated: number;
  targets: number;
  /** All the benchmark's samples, of which a run may ask only some. */
  rows: number;
}

interface Sign {
  /** Gives the words that follow "the image is 320x192, but", if the sample shows the sign. */
  shownBy(sample: Sample, size: StoredSize): string | false | undefined;
  /** There is no code where so few samples mean nothing. */
  codeFor(counts: Counts): FindingCode | undefined;
  remedy: string;
}

function boundingBox({ target }: Sample): Box | undefined {
  return target.kind === "box" ? target.box : target.kind === "polygon" ? findBounds(target.corners) : undefined;
}

/** How far right and down some boxes go, with one more. */
function reachWith([x, y]: Point, box: Box | undefined): Point {
  return box ? [Math.max(x, box[2]), Math.max(y, box[3])] : [x, y];
}

/** Where the box suits the annotated size, it is the image that is at fault. */
const makeBoxSign =
  (fault: string, shows: (box: Box, size: Size) => boolean): Sign["shownBy"] =>
  (sample, size) => {
    const box = boundingBox(sample);
    return box && shows(box, size) && shows(box, sample.statedSize ?? size) && `the box [${box.join(", ")}] ${fault}`;
  };

const unhittable = ({ found, targets, rows }: Counts): FindingCode =>
  areMany(found, targets) || found === rows ? "implausible-boxes" : "odd-boxes";

const ROTATED: Sign = {
  shownBy: ({ imagePath }, { orientation }) =>
    orientation !== undefined &&
    `${imagePath} has an EXIF rotation (orientation ${orientation}): a viewer shows it ${TURNS[orientation - 2]}, and the model would see it as it is stored`,
  codeFor: () => "exif-rotation",
  remedy: "Save such images upright, as mogrify -auto-orient does, unless the boxes were drawn on the stored pixels.",
};

const SIGNS: Sign[] = [
  {
    shownBy: ({ statedSize: stated }, { width, height }) =>
      stated &&
      (stated.width !== width || stated.height !== height) &&
      `the annotation says ${stated.width}x${stated.height}`,
    codeFor: ({ found, seen, stated }) => (areMany(found, stated) || 2 * found > seen ? "image-sizes" : "odd-images"),
    remedy: "Targets are read as pixels of the file, so give the annotated images with --images-dir, or mend the rows.",
  },
  { shownBy: makeBoxSign("lies outside it", liesOutside), codeFor: unhittable, remedy: CHECK_BOXES },
  {
    shownBy: makeBoxSign(
      "runs off it",
      ([, , right, bottom], { width, height }) => right > 1.02 * width || bottom > 1.02 * height,
    ),
    codeFor: ({ found, targets }) =>
      areMany(found, targets) ? "implausible-boxes" : found >= targets / 10 ? "odd-boxes" : undefined,
    remedy: CHECK_BOXES,
  },
  {
    shownBy: makeBoxSign("is under a pixel", isUnderAPixel),
    codeFor: unhittable,
    remedy: 'Give a point a size, an absent target the "box_type" refusal, or fractions --box-format xyxy-1.',
  },
];

/** Takes in one benchmark's samples as their images are measured, and keeps only counts. */
export class Plausibility {
  private readonly shown = new Map<Sign, { first: string; found: number }>();
  private readonly counts = { seen: 0, stated: 0, targets: 0, rows: 0 };
  /** Percent and thousandths each have their chance; see `LEAST_CHANCE`. */
  private readonly units = [100, 1000].map((side) => ({ side, chance: 1 }));
  private readonly boxes = new Set<string>();
  private reach: Point = [0, 0];

  constructor(private readonly benchmark: Pick<BenchmarkFacts, "path" | "assumesPixels">) {}

  /** A row that is not asked still tells the unit. */
  skip(sample: Sample): void {
    this.counts.rows += 1;
    this.reach = reachWith(this.reach, boundingBox(sample));
  }

  add(sample: Sample, size: StoredSize): void {
    const box = boundingBox(sample);
    this.skip(sample);
    this.counts.seen += 1;
    if (sample.statedSize) this.counts.stated += 1;
    if (box) this.addBox(box, sample.statedSize ?? size);
    // A rotation explains the other signs.
    for (const sign of size.orientation ? [ROTATED] : SIGNS) {
      const [fault, known] = [sign.shownBy(sample, size), this.shown.get(sign)];
      if (!fault) continue;
      if (known) known.found += 1;
      else
        this.shown.set(sign, {
          first: `${sample.place}: the image is ${size.width}x${size.height}, but ${fault}`,
          found: 1,
        });
    }
  }

  get findings(): Finding[] {
    const { seen } = this.counts;
    const all = [ROTATED, ...SIGNS].flatMap((sign) => {
      const { first, found = 0 } = this.shown.get(sign) ?? {};
      const code = first && sign.codeFor({ ...this.counts, found });
      return code ? finding(code, printable(`${first} (${found} of ${counted(seen, "sample")}).`), sign.remedy) : [];
    });
    // A box that lies outside its image runs off it too, so of two with one remedy the graver is enough.
    const distinct = groups(all, ({ remedy }) => remedy).flatMap(
      ([, alike]) => alike.find(invalidates) ?? alike[0] ?? [],
    );
    return [...distinct, ...this.unitFindings()];
  }

  private addBox(box: Box, { width, height }: Size): void {
    this.counts.targets += 1;
    if (this.boxes.size >= MOST_BOXES || this.boxes.has(box.join())) return;
    this.boxes.add(box.join());
    for (const unit of this.units) unit.chance *= Math.min(1, unit.side / width) * Math.min(1, unit.side / height);
  }

  private unitFindings(): Finding[] {
    const { path, assumesPixels } = this.benchmark;
    if (!assumesPixels || this.boxes.size < FEWEST_BOXES) return [];
    const { reach } = this;
    const unit = this.units.find(({ side }) => Math.max(...reach) <= side);
    if (!unit || unit.chance >= LEAST_CHANCE) return [];
    const { side } = unit;
    return [
      finding(
        // Boxes that keep to one edge in either unit speak for neither. ScreenSpot-Pro's AutoCAD file is like that.
        Math.min(...reach) > side / 2 ? "implausible-boxes" : "odd-boxes",
        printable(`${path}: every box lies within ${side}, on images that are larger.`),
        `Pass --box-format xyxy-${side} or xywh-${side} if they are ${side === 100 ? "percent" : "thousandths"}, and xyxy or xywh if they are pixels.`,
      ),
    ];
  }
}
