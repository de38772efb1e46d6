import { join } from "node:path";
import type { z } from "zod";
import { type CheckedWindow, checkImages } from "../datasets/images/screenshots.js";
import { openSelections } from "../datasets/open.js";
import { describeBadRows } from "../datasets/sample.js";
import type { Selection } from "../datasets/select.js";
import { fitScreenshots } from "../eval/screenshots.js";
import { isInverted, type Size } from "../geometry/shapes.js";
import { fittedSize } from "../grounding/image-size.js";
import type { Prompt } from "../grounding/prompts.js";
import { drawTarget } from "../images/draw.js";
import { parseOptions } from "../options/parse.js";
import { checkOptions } from "../options/schemas.js";
import { checkOutputFolder } from "../runs/log-file.js";
import { writeOutput } from "../support/disk/output.js";
import { Problems } from "../support/errors.js";
import { type Finding, Findings, findingText, invalidates } from "../support/findings.js";
import { IdMap } from "../support/id-map.js";
import { fileNamePart } from "../support/text.js";
import { sum } from "../support/units.js";
import type { Watcher } from "../support/watcher.js";

export interface CheckedBenchmark {
  path: string;
  format: string;
  images_dir: string | null;
  /** The column whose whole prompts are asked in place of the model's. */
  prompt_column: string | null;
  /** For each column of `--group-by`, how many samples have each value. */
  groups: Record<string, Record<string, number>>;
  samples: number;
  images: number;
  targets: { box: number; polygon: number; refusal: number };
  why_not_official: string | null;
  drawings: { id: string; instruction: string; prompt?: Prompt; path: string }[];
}

/** Leaves room for the numbers within the 255 bytes of a file's name. */
const NAME_BYTES = 200;

/** Refuses only the shapes that every model would. */
const ANY_FIT = { factor: 1, maxPixels: Number.POSITIVE_INFINITY };
const ANY_MODEL = { resize: (size: Size, name: string): Size => fittedSize(size, ANY_FIT, name) };

/** Validates benchmarks as a run would, and draws a few of their targets, also where a finding would refuse them. */
export async function check(
  options: z.input<typeof checkOptions>,
  watcher: Watcher,
): Promise<{ benchmarks: CheckedBenchmark[]; findings: Finding[]; warnings: string[] }> {
  const settings = parseOptions(checkOptions, options);
  const findings = new Findings(watcher.notify, settings.accept);
  findings.startAnswering(); // nothing is refused here, so every finding is told as it comes
  const { notify } = findings;
  const problems = new Problems();
  await problems.attempt(() => checkOutputFolder(settings.outputDir));
  const checked: { selection: Selection<CheckedWindow>; census: Census }[] = [];
  for (const opened of await openSelections({ ...settings, includeRefusal: true }, problems, { ...watcher, notify }))
    await problems.attempt(async () => {
      const selection = await checkImages(opened, problems);
      const census = new Census(settings.groupBy);
      checked.push({ selection, census });
      if (!selection.first.isLast)
        notify(`${selection.benchmark.path} is large. Its first rows have been checked, and the rest follow.`);
      for await (const window of selection.windows()) {
        watcher.signal?.throwIfAborted();
        census.add(window);
        if (window !== selection.first) problems.add("INVALID_INPUT", describeBadRows(window.badRows));
        problems.add("INVALID_IMAGE", describeBadRows(fitScreenshots(window.screenshots, ANY_MODEL).badRows));
        if (window.isLast) window.findings.forEach(notify);
      }
    });
  problems.throwIfAny();
  const benchmarks: CheckedBenchmark[] = [];
  for (const [index, { selection, census }] of checked.entries()) {
    const { benchmark } = selection;
    const prefix = join(
      settings.outputDir,
      `${checked.length > 1 ? `${index + 1}-` : ""}${fileNamePart(benchmark.name, NAME_BYTES)}`,
    );
    const invalid = new Set(findings.about(benchmark.name).flatMap((one) => (invalidates(one) ? one.code : [])));
    benchmarks.push({
      path: benchmark.path,
      format: benchmark.format,
      images_dir: benchmark.imagesDir ?? null,
      prompt_column: benchmark.promptColumn ?? null,
      ...census.figures,
      ...(invalid.size > 0 && { why_not_official: `invalid: ${[...invalid].join(", ")}` }),
      drawings: await drawSome(selection.first, settings.draw, prefix),
    });
  }
  return { benchmarks, findings: findings.all, warnings: findings.all.map((one) => findingText(one)) };
}

/** Counts a benchmark's samples, a window at a time. */
class Census {
  private readonly groups: [column: string, counts: Map<string, number>][];
  private readonly images = new IdMap();
  private readonly targets = { box: 0, polygon: 0, refusal: 0 };
  private whyNot: string | null = null;

  constructor(columns: readonly string[]) {
    this.groups = columns.map((column) => [column, new Map()]);
  }

  add({ samples, coverage, screenshots }: CheckedWindow): void {
    this.whyNot = "whyNot" in coverage ? coverage.whyNot : null;
    for (const { imageKey } of screenshots) this.images.set(imageKey, 1);
    for (const { target, groups } of samples) {
      this.targets[target.kind] += 1;
      for (const [column, counts] of this.groups) {
        const value = groups?.[column] ?? "";
        counts.set(value, (counts.get(value) ?? 0) + 1);
      }
    }
  }

  get figures(): Pick<CheckedBenchmark, "groups" | "samples" | "images" | "targets" | "why_not_official"> {
    return {
      groups: Object.fromEntries(this.groups.map(([column, counts]) => [column, Object.fromEntries(counts)])),
      samples: sum(Object.values(this.targets)),
      images: this.images.size,
      targets: this.targets,
      why_not_official: this.whyNot,
    };
  }
}

/** The drawings are spread over the window, since its first rows tend to share one screenshot. */
async function drawSome(
  { samples, screenshots }: CheckedWindow,
  draw: number,
  prefix: string,
): Promise<CheckedBenchmark["drawings"]> {
  // An inverted box would be drawn like one that can be hit.
  const visible = samples.filter(({ target }) =>
    target.kind === "box" ? !isInverted(target.box) : target.kind !== "refusal",
  );
  const count = Math.min(draw, visible.length);
  const drawings: CheckedBenchmark["drawings"] = [];
  for (let index = 0; index < count; index += 1) {
    const sample = visible[Math.floor((index * visible.length) / count)];
    const screenshot = screenshots.find((one) => sample && one.samples.includes(sample));
    if (!sample || !screenshot) continue;
    const path = `${prefix}-${index + 1}.png`;
    await writeOutput(path, await drawTarget(screenshot.image, screenshot.size, sample.target));
    const { id, instruction, prompt } = sample;
    drawings.push({ id, instruction, ...(prompt && { prompt }), path });
  }
  return drawings;
}
