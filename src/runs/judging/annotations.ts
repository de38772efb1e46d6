/** The annotations that stored responses are judged by. Of each sample, only what judging needs is held. */
import type { Benchmark, BenchmarkFacts } from "../../datasets/benchmark.js";
import { SampleFilter } from "../../datasets/filter.js";
import { pairImageFolders } from "../../datasets/images/image-folders.js";
import { openBenchmarks } from "../../datasets/open.js";
import { Plausibility } from "../../datasets/plausibility.js";
import { describeBadRows, type Sample } from "../../datasets/sample.js";
import { type Choice, type Coverage, select } from "../../datasets/select.js";
import type { Box, Size, Target } from "../../geometry/shapes.js";
import { measureImages } from "../../images/decode.js";
import { columnOptions, parseMapping, spellMapping } from "../../options/columns.js";
import { BOX_FORMATS } from "../../options/names.js";
import type { BenchmarkFamily, Labels } from "../../scoring/labels.js";
import { GelatoError, optionError, Problems } from "../../support/errors.js";
import type { Finding } from "../../support/findings.js";
import type { Watcher } from "../../support/watcher.js";
import type { Metadata } from "../log.js";
import { haveSameNumbers, intern, type VerdictPool } from "../reading/verdicts.js";
import { recordedOptions } from "../run-spec.js";
import type { JudgedSample } from "./results.js";
import type { ScoreSettings } from "./rules.js";

/** A sample takes some 300 bytes in this form, which makes its place and a plain box only on demand. */
export class AnnotatedSample implements JudgedSample {
  readonly id: string;
  readonly imagePath: string;
  readonly instruction: string;
  readonly bbox: number[];
  readonly groups: Sample["groups"];
  readonly tags: readonly string[];
  private readonly otherTarget: Target | undefined;
  private readonly path: string | undefined;
  private readonly rowNumber: number | undefined;

  constructor(
    { id, imagePath, instruction, bbox, groups, tags, target, row }: Sample,
    /** The index is its place among the annotations' samples. */
    readonly index: number,
    readonly labels: Labels,
    /** The size is the file's own where that can be read, and else the annotation's. */
    readonly size: Size | GelatoError | undefined,
    /** The run may have asked only some samples, and --filter may narrow those. */
    readonly status: "wanted" | "filtered" | "unasked",
  ) {
    [this.id, this.imagePath, this.instruction, this.bbox, this.groups] = [id, imagePath, instruction, bbox, groups];
    this.tags = tags.length > 0 ? tags : NO_TAGS;
    this.otherTarget = target.kind === "box" && haveSameNumbers(target.box, bbox) ? undefined : target;
    [this.path, this.rowNumber] = [row?.path, row?.number];
  }

  get target(): Target {
    return this.otherTarget ?? { kind: "box", box: this.bbox as Box };
  }

  get place(): string {
    return `${this.path}, row ${this.rowNumber}`;
  }
}

const NO_TAGS: readonly string[] = [];

export interface Annotations {
  facts: BenchmarkFacts;
  family: BenchmarkFamily | undefined;
  samples: AnnotatedSample[];
  coverage: Coverage;
  isOfficial: boolean;
  /** The findings are those of `check`, as far as the images' sizes are known. */
  findings: Finding[];
}

export function hasAnnotations({ jsonFile, benchmark }: ScoreSettings): boolean {
  return jsonFile.length + benchmark.length > 0;
}

/** Opens those that the flags name, in the language that a flag or else the file names. */
export async function openAnnotations(
  settings: ScoreSettings,
  recordedLanguage: unknown,
  watcher: Watcher,
): Promise<Benchmark[]> {
  if (!hasAnnotations(settings)) return [];
  const language = settings.language ?? (recordedLanguage === "cn" ? "cn" : "en");
  const problems = new Problems();
  // Some --images-dir may be meant for logs.
  const benchmarks = await openBenchmarks({ ...settings, language, servesLogs: true }, problems, watcher);
  problems.throwIfAny();
  return benchmarks;
}

/** Opens the one benchmark of a file to score, as its run did unless the flags say otherwise. */
export async function openAsRecorded(
  settings: ScoreSettings,
  recorded: Partial<Metadata>,
  watcher: Watcher,
): Promise<Benchmark | undefined> {
  pairImageFolders(settings); // with one file to score, each folder must have its use
  if (settings.field.length > 0 && !hasAnnotations(settings))
    throw optionError("--field needs the annotations, as --json-file.", "field", "json-file");
  const open = async (reading: Partial<ScoreSettings>): Promise<Benchmark | undefined> => {
    const benchmarks = await openAnnotations({ ...settings, ...reading }, recorded.language, watcher);
    if (benchmarks.length <= 1) return benchmarks[0];
    const paths = benchmarks.map(({ path }) => path).join(", ");
    throw optionError(`Responses belong to one benchmark. Give one of ${paths} as --json-file.`, "json-file");
  };
  const logged = findLoggedOptions(settings, recorded);
  if (Object.keys(logged).length === 0) return open({});
  // The run's flags speak only of the run's own file.
  const asRun = await new Problems().attempt(() => open(logged));
  return asRun && asRun.sha256 === recorded.annotations_sha256 ? asRun : open({});
}

/** Gives the options for reading annotations that the run had, and that are not given now. */
function findLoggedOptions(settings: ScoreSettings, recorded: Partial<Metadata>): Partial<ScoreSettings> {
  const boxFormat = BOX_FORMATS.find((format) => format !== "auto" && format === recorded.box_format);
  const { field = [], instructionOnly, groupBy = [] } = columnOptions.safeParse(recordedOptions(recorded)).data ?? {};
  // Of two for one field, the later counts.
  const fields = spellMapping(parseMapping({ field: [...field, ...settings.field] }));
  return {
    ...(boxFormat && settings.boxFormat === "auto" && { boxFormat }),
    ...(field.length > 0 && { field: fields }),
    ...(instructionOnly && { instructionOnly }),
    ...(groupBy.length > 0 && settings.groupBy.length === 0 && { groupBy }),
  };
}

export interface AnnotationOptions {
  pool: VerdictPool;
  /** The run made this choice. By default it asked every sample. */
  asked?: Choice;
  filter?: readonly string[];
  /** An image that cannot be read is an error, though its annotation states its size. */
  needsImages?: boolean;
  signal?: AbortSignal;
}

export async function readAnnotations(benchmark: Benchmark, options: AnnotationOptions): Promise<Annotations> {
  const { pool, asked = { includeRefusal: true, filter: [] }, filter: narrowing = [], needsImages, signal } = options;
  const { first: _, windows: __, checkUnchanged: ___, ...facts } = benchmark;
  const selection = select(benchmark, asked);
  const [filter, plausibility] = [new SampleFilter(facts, narrowing), new Plausibility(facts)];
  const [samples, problems]: [AnnotatedSample[], string[]] = [[], []];
  const sizes = new Map<number, Size>();
  let last = selection.first;
  for await (last of selection.windows()) {
    signal?.throwIfAborted();
    problems.push(...describeBadRows(last.badRows));
    const all = [...last.samples, ...last.skipped];
    const measuredSizes = await measureImages(all.flatMap(({ image }) => image ?? []));
    for (const [index, sample] of all.entries()) {
      const stated = sample.statedSize;
      const statedSize = stated && intern(sizes, stated.width * 2 ** 32 + stated.height, stated);
      const measured = sample.image ? measuredSizes.get(sample.image) : undefined;
      const size =
        measured instanceof GelatoError && !needsImages ? (statedSize ?? measured) : (measured ?? statedSize);
      if (size && !(size instanceof GelatoError)) plausibility.add(sample, size);
      else plausibility.skip(sample);
      const status = index >= last.samples.length ? "unasked" : filter.passes(sample) ? "wanted" : "filtered";
      samples.push(new AnnotatedSample(sample, samples.length, pool.shareLabels(sample.labels), size, status));
    }
  }
  if (problems.length > 0) throw new GelatoError("INVALID_INPUT", problems);
  filter.check();
  const { coverage, isOfficial } = last;
  const findings = [...last.findings, ...plausibility.findings];
  return { facts, family: selection.family, samples, coverage, isOfficial, findings };
}

/** Gives the samples to judge, and whether they are the whole benchmark. */
export function chooseSamples(
  { samples, coverage }: Annotations,
  includeRefusal: boolean,
): { wanted: AnnotatedSample[]; coverage: Coverage } {
  const eligible = samples.filter(({ target }) => includeRefusal || target.kind !== "refusal");
  return {
    wanted: eligible.filter(({ status }) => status === "wanted"),
    coverage: eligible.some(({ status }) => status === "filtered") ? { whyNot: "filtered" } : coverage,
  };
}
