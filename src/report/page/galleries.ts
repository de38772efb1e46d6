import { dirname, relative, resolve, sep } from "node:path";
import { pathToFileURL } from "node:url";
import { readFooting } from "../../analysis/ranking.js";
import { remarksOn } from "../../analysis/remarks.js";
import { runNames } from "../../analysis/run-names.js";
import { listCorners, type Point } from "../../geometry/shapes.js";
import { differingAmong, type Setting, settingText } from "../../runs/run-settings.js";
import { listGroups, type StoredRun, type StoredSample, storedTarget, unaskedCount } from "../../runs/stored-run.js";
import { questionKey } from "../../scoring/benchmarks.js";
import { sha256 } from "../../support/disk/files.js";
import { naturalOrder } from "../../support/text.js";
import { counted } from "../../support/units.js";
import type { PageAnswer, PageData, PageFolder, PageLog, Question } from "./data.js";
import { placeSamples } from "./places.js";
import type { ImageFolder, Screenshots } from "./screenshots.js";

/** The nth use of a name is `name#n`, as a run logs a repeated id. */
function madeUnique(names: readonly string[]): string[] {
  const uses = new Map<string, number>();
  return names.map((name) => {
    const use = (uses.get(name) ?? 0) + 1;
    uses.set(name, use);
    return use === 1 ? name : `${name}#${use}`;
  });
}

/** A sample without an id gets one that is the same in every log and in any order. */
function deriveId(sample: StoredSample): string {
  return sample.id ?? sha256(questionKey(sample)).slice(0, 8);
}

function toQuestion(sample: StoredSample, id: string): Question {
  return {
    id,
    isIdDerived: sample.id === undefined,
    hasLabels: sample.labels !== undefined,
    image: sample.img_filename,
    instruction: sample.instruction,
    size: sample.original_resolution,
    outline: listCorners(storedTarget(sample)),
    groups: listGroups(sample),
  };
}

/** The first notes say which of its benchmark's samples have no card. */
function listNotes(run: StoredRun): string[] {
  const { log } = run;
  const unasked = unaskedCount(run);
  return [
    unasked > 0 &&
      `Not asked the benchmark's ${counted(unasked, "refusal sample")}, which official accuracy counts as misses.`,
    log.failed.length > 0 && `${counted(log.failed.length, "sample")} could not be run.`,
    ...remarksOn(run),
  ].filter((note) => note !== false);
}

function toAddress(from: string, path: string): string {
  return relative(from, path).split(sep).map(encodeURIComponent).join("/");
}

/**
 * Browsers turn an image by its EXIF orientation and cannot be told not to for a local file, while the model saw it
 * unturned. Screenshot tools write none into a PNG, so those are not opened.
 */
async function pageFolder(folder: ImageFolder, images: Iterable<string>, page: string): Promise<PageFolder> {
  const files: PageFolder["files"] = [];
  for (const image of images) {
    const file = folder.findFile(image) as string;
    const header = /\.png$/i.test(file) ? undefined : await folder.readHeader(file);
    files.push([image, toAddress(folder.path, file), header?.orientation ?? 1]);
  }
  const { path } = folder;
  return { path, addresses: [`./${toAddress(dirname(resolve(page)), path)}`, pathToFileURL(path).href], files };
}

/** A gallery for each benchmark, for the page that is written at `page`. */
export async function buildPageData(
  runs: readonly StoredRun[],
  screenshots: ReadonlyMap<StoredRun, Screenshots>,
  page: string,
): Promise<PageData> {
  const { benchmarks, places } = placeSamples(runs);
  const used = new Map<ImageFolder, Set<string>>();
  for (const { folder, found } of screenshots.values())
    if (folder) used.set(folder, new Set([...(used.get(folder) ?? []), ...found]));

  const questions: Question[] = [];
  const indices = new Map<string, number>();
  const internQuestion = (question: Question): number => {
    const key = JSON.stringify(question);
    if (!indices.has(key)) indices.set(key, questions.push(question) - 1);
    return indices.get(key) as number;
  };

  const pageLog = (run: StoredRun, name: string, differing: readonly Setting[]): PageLog => {
    const { folder, warning } = screenshots.get(run) as Screenshots;
    const ids = madeUnique(run.samples.map(deriveId));
    const answers = run.samples.map(
      (sample, index): PageAnswer => [
        internQuestion(toQuestion(sample, ids[index] as string)),
        places.get(run)?.get(sample) as number,
        sample.is_correct ? 1 : 0,
        sample.error_msg === null ? 0 : 1,
        (sample.predicted_click?.map((value) => Number(value.toFixed(2))) as Point | undefined) ?? null,
        sample.response ?? "",
      ],
    );
    const settings = differing.map((setting) => settingText(setting, run) ?? null);
    return {
      name,
      folder: folder ? [...used.keys()].indexOf(folder) : null,
      warning,
      notes: listNotes(run),
      settings,
      footing: readFooting(run),
      answers,
    };
  };

  const names = runNames(runs);
  const listTitles = (some: readonly StoredRun[]): string[] => [...new Set(some.map(({ benchmark }) => benchmark))];
  const titles = madeUnique(benchmarks.map((some) => listTitles(some).join(" / ")));
  const galleries = benchmarks.map((some, index) => {
    const differing = differingAmong(some).filter(({ ofModel }) => !ofModel);
    // Files of other names may ask the same questions, and `compare` takes those for one benchmark.
    const isMixed = listTitles(some).length > 1;
    const own = madeUnique(some.map((run) => names[runs.indexOf(run)] + (isMixed ? ` on ${run.benchmark}` : "")));
    const logs = some.map((run, at) => pageLog(run, own[at] as string, differing));
    // A glob puts step 100 before step 20. Two logs are A and B in the order given.
    if (logs.length > 2 && some.every(({ step }) => step !== null)) logs.sort((a, b) => naturalOrder(a.name, b.name));
    return { title: titles[index] as string, logs };
  });
  const folders = await Promise.all([...used].map(([folder, images]) => pageFolder(folder, images, page)));
  return { galleries, questions, folders };
}
