/** The curves in a TensorBoard folder. Each keeps its points as JSON too, from which its event file is made. */
import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { runForFigures } from "../../analysis/figures.js";
import type { WrittenLog } from "../../runs/log.js";
import { isInvalid } from "../../runs/validity.js";
import { namesIn } from "../../support/disk/files.js";
import { withLock } from "../../support/disk/lock.js";
import { tryWriting } from "../../support/disk/output.js";
import { writeWhole } from "../../support/disk/write.js";
import { GelatoError, writeError } from "../../support/errors.js";
import { readJson } from "../../support/json.js";
import { type Evaluation, findSource, freeName, namesFor, readCurveSettings } from "./curve-names.js";
import { writePoints } from "./event-file.js";
import { averageScalars, benchmarkScalars, HEADINGS, tagPart } from "./scalars.js";

/** TensorBoard's Python reader follows only the newest file of a folder, so ours never lie beside a trainer's. */
const OWN_FOLDER = "gelato-eval";
const CURVE_FILE = "curve.json";
const LOCK_FILE = ".lock";
const AVERAGE = "average";

const curveSchema = z.object({
  label: z.string().nullable(),
  settings: z.record(z.string(), z.string()),
  began: z.number(),
  /** Tags call each benchmark, and each set of them, by these names. */
  names: z.record(z.string(), z.string()),
  points: z.array(
    z.object({
      step: z.number(),
      time: z.number(),
      source: z.string(),
      /** The keys are those names, and then tags. */
      scalars: z.record(z.string(), z.record(z.string(), z.number())),
    }),
  ),
});
type Curve = z.infer<typeof curveSchema> & { name: string };
type Scalars = Curve["points"][number]["scalars"];

const now = (): number => Date.now() / 1000;

async function orUnwritable<T>(directory: string, work: (folder: string) => Promise<T>): Promise<T> {
  try {
    return await work(join(directory, OWN_FOLDER));
  } catch (error) {
    if (error instanceof GelatoError) throw error;
    throw writeError(`curves into ${directory}`, error, "Choose another --tensorboard");
  }
}

async function curvesIn(folder: string): Promise<Curve[]> {
  const curves: Curve[] = [];
  for (const name of namesIn(folder).filter((one) => existsSync(join(folder, one, CURVE_FILE)))) {
    const stored = await readJson(join(folder, name, CURVE_FILE), curveSchema, "INVALID_INPUT").catch((error) => {
      throw new GelatoError("WRITE_FAILED", `${error.message} To draw that curve anew, delete its folder.`);
    });
    curves.push({ ...stored, name });
  }
  return curves.sort((a, b) => a.began - b.began);
}

async function save(folder: string, { name, ...curve }: Curve): Promise<void> {
  await writeWhole(join(folder, name, CURVE_FILE), JSON.stringify(curve));
  const points = curve.points.map((point) => ({
    ...point,
    scalars: Object.assign({}, ...Object.values(point.scalars)),
  }));
  await writePoints(join(folder, name), curve.began, points);
}

/** Throws as `drawPoint` would, but changes nothing. */
export function checkCurves(directory: string): Promise<void> {
  return orUnwritable(directory, async (folder) => {
    await tryWriting(join(folder, LOCK_FILE));
    await curvesIn(folder);
  });
}

/** A label joins a training run's folders, until two of them turn out to have the same step. */
async function curveFor(evaluation: Evaluation, curves: readonly Curve[], folder: string): Promise<Curve> {
  const { label = null, step } = evaluation;
  const [settings, source] = [readCurveSettings(evaluation), findSource(evaluation)];
  const alike = curves.filter((curve) => curve.label === label && isDeepStrictEqual(curve.settings, settings));
  const own = alike.find(({ points }) => points.some((point) => point.source === source));
  const curve = own ?? (label === null ? undefined : alike[0]);
  // A folder that names no step may be a temporary one, which says nothing of its training run.
  const hasRival =
    source.includes("*") && curve?.points.some((point) => point.step === step && point.source !== source);
  if (curve && !hasRival) return curve;
  const points = own?.points.filter((point) => point.source === source) ?? [];
  if (own) await save(folder, { ...own, points: own.points.filter((point) => point.source !== source) });
  const names = namesFor(evaluation, (name) => curves.find((other) => other.name === name)?.settings);
  const name = freeName(names, (one) => existsSync(join(folder, one)));
  return { name, label, settings, began: now(), names: { ...own?.names }, points };
}

/** One tag means one benchmark, or one set of them, in all the curves, since TensorBoard draws them in one chart. */
async function makeScalars(logs: readonly WrittenLog[], curve: Curve, curves: readonly Curve[]): Promise<Scalars> {
  const known: Curve["names"] = Object.assign({}, ...curves.map(({ names }) => names));
  const claimName = (key: string, wanted: string[], reserved: string[] = []): string => {
    const taken = [...Object.values(known), ...reserved];
    known[key] ??= freeName(wanted.map(tagPart), (name) => taken.includes(name));
    curve.names[key] = known[key];
    return known[key];
  };
  const scalars: Scalars = {};
  for (const log of logs.filter((one) => !isInvalid(one))) {
    const { dataset, annotations_sha256: hash, images_fingerprint: images } = log.metadata;
    const [annotations, key] = [`${hash} ${dataset} `, `${hash} ${dataset} ${images}`];
    // Other settings may ask about other screenshots of one benchmark. Within a curve, those are another benchmark.
    const twins = Object.entries(known).filter(([other]) => other.startsWith(annotations));
    const [, shared] = twins.find(([, name]) => !Object.values(curve.names).includes(name)) ?? [];
    if (shared !== undefined) known[key] ??= shared;
    const run = await runForFigures(log);
    const title = run.benchmark;
    const place = twins.length > 0 ? log.metadata.images_dir : log.metadata.annotations_path;
    const name = claimName(key, [title, `${title} (${place})`], [AVERAGE, ...Object.values(HEADINGS)]);
    scalars[name] = benchmarkScalars(name, log, run);
  }
  const parts = Object.keys(scalars).sort();
  if (parts.length === 1 || logs.some(isInvalid)) return scalars;
  const name = claimName(JSON.stringify(parts), [AVERAGE, `${AVERAGE} of ${parts.join(", ")}`]);
  return { ...scalars, [name]: averageScalars(name, logs) };
}

/**
 * Puts an evaluation's valid logs on its curve, in the place of earlier ones of its step. Resolves to the curve's
 * folder.
 */
export function drawPoint(directory: string, evaluation: Evaluation): Promise<string> {
  return orUnwritable(directory, async (folder) => {
    await mkdir(folder, { recursive: true });
    return withLock(join(folder, LOCK_FILE), async () => {
      const curves = await curvesIn(folder);
      const curve = await curveFor(evaluation, curves, folder);
      const { step, logs } = evaluation;
      const earlier = curve.points.find((point) => point.step === step);
      const scalars = { ...earlier?.scalars, ...(await makeScalars(logs, curve, curves)) };
      const time = earlier && isDeepStrictEqual(earlier.scalars, scalars) ? earlier.time : now();
      const point = { step, time, source: findSource(evaluation), scalars };
      await save(folder, { ...curve, points: [...curve.points.filter((one) => one !== earlier), point] });
      return join(folder, curve.name);
    });
  });
}
