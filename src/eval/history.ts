/** Which of the journals and logs in an output folder are a run's own. */
import { resolve } from "node:path";
import { sort } from "d3-array";
import type { RunSettings } from "../options/settings.js";
import { Journal } from "../runs/journal.js";
import type { SampleResult } from "../runs/log.js";
import type { StoredLog } from "../runs/log-file.js";
import { adoptAnswerFormat, migrateSpec, whyJournalIsUnchecked, whyLogIsUnchecked } from "../runs/migrations.js";
import { isSameFolder } from "../runs/model-name.js";
import { isBeingWritten, type ListedLog, type OutputFolder } from "../runs/output-folder.js";
import { type RunReader, readRun } from "../runs/read-run.js";
import { readEntries } from "../runs/reading/journal-lines.js";
import { ResultStore } from "../runs/result-store.js";
import {
  describeDifferences,
  describeLabelDifferences,
  type RunSpec,
  specOfLog,
  splitByBenchmark,
} from "../runs/run-spec.js";
import { GelatoError } from "../support/errors.js";
import type { Notify } from "../support/findings.js";
import { counted } from "../support/units.js";
import { givenLabels, takeFinishedLog } from "./amend.js";
import type { Input, RunPlan } from "./preflight.js";
import { cannotResume, judgeAgain, Resumption } from "./resume.js";
import { fingerprintImages, ImagesFingerprint, pinnedWindows } from "./screenshots.js";

/**
 * "never" starts afresh. "only" resumes, and refuses if the unfinished run is another. "exact" is for a sweep, whose
 * folder holds many runs: it resumes what has this specification and this model's path, and minds nothing else.
 */
export type ResumePolicy = "never" | "only" | "exact";

export type KnownLog = ListedLog & { spec: RunSpec };
type KnownJournal = { path: string; runId: string; spec: RunSpec };

export class History {
  constructor(
    readonly folder: OutputFolder,
    private readonly settings: RunSettings,
    private readonly plan: RunPlan,
    private readonly policy: ResumePolicy,
    private readonly notify: Notify,
  ) {}

  async logs(): Promise<KnownLog[]> {
    const migrate = async (log: ListedLog): Promise<KnownLog> => ({
      ...log,
      spec: await migrateSpec(specOfLog(log.metadata), this.plan.factory),
    });
    return Promise.all((await this.folder.logs()).map(migrate));
  }

  /** Tells, without the fingerprint, whether the folder has any run that could be this one. */
  async hasRuns(): Promise<boolean> {
    const models = [
      ...(await this.folder.journals()).map(({ header }) => header?.identity.model_path),
      ...(await this.folder.logs()).map(({ metadata }) => metadata.model_path),
    ];
    return models.some((model) => this.policy !== "exact" || (model && isSameFolder(model, this.settings.model)));
  }

  /** Gives the dtype of the run that differs in nothing else: its journal's, or else its latest log's. */
  async storedDtype(now: RunSpec): Promise<string | undefined> {
    const stored =
      (await this.journals()).find(({ spec }) => this.continues(spec, { ...now, dtype: spec.dtype })) ??
      (await this.logs()).findLast(({ spec }) =>
        splitByBenchmark(now).some((one) => this.isSame(spec, { ...one, dtype: spec.dtype })),
      );
    return stored?.spec.dtype ?? undefined;
  }

  /** Gives each benchmark's log, if that is finished. None is while the run's own journal is there. */
  async finishedLogs(now: RunSpec): Promise<(StoredLog | undefined)[]> {
    const isOver = this.policy !== "never" && !(await this.ownJournal(now));
    const complete = isOver ? (await this.logs()).filter((log) => log.complete).reverse() : [];
    const finished: (StoredLog | undefined)[] = [];
    for (const [index, one] of splitByBenchmark(now).entries()) {
      const input = this.plan.inputs[index] as Input;
      const alike = complete.filter(({ spec }) => this.isSame(spec, one));
      // Two files with the same rows each have a log of their own.
      const likeliest = sort(alike, ({ metadata }) => metadata.dataset !== input.benchmark.name);
      const run = await this.firstThatHolds(likeliest, one, input);
      finished.push(run && (await takeFinishedLog(run, this.settings, this.notify)));
    }
    return finished;
  }

  /** Opens the journal to go on with, or a new one. `report` takes the findings that the journal has. */
  async begin(now: RunSpec, report: Notify): Promise<{ store: ResultStore; resumption?: Resumption }> {
    const own = this.policy === "never" ? undefined : await this.ownJournal(now);
    if (!own) {
      if (this.policy !== "exact") await this.mindOtherJournals(now);
      return { store: new ResultStore(await Journal.create(this.folder.path, now)) };
    }
    const { path, runId, spec } = own;
    const doubt = this.whyAnotherModel(spec, now);
    // Only a name that the user gives can vouch that another server, or any function, is the same model.
    if (doubt && this.settings.modelName === undefined) {
      const remedy = now.endpoint
        ? "Use the same --endpoint, or leave out --resume to start another run. A run with a --model-name may change servers"
        : "Leave out resume to start another run, and give that a modelName";
      throw new GelatoError("CANNOT_RESUME", `Cannot resume ${path}: ${doubt}. ${remedy}.`);
    }
    // A benchmark's findings are made anew from its rows, which may have been mended.
    const store = await ResultStore.resume(Journal.reopen(path, runId), ({ findings = [] }) => {
      for (const one of findings) if (one.benchmark === undefined) report(one);
    });
    const doubts = [doubt, whyJournalIsUnchecked(spec)].filter((one) => one !== undefined);
    const journal = { path, spec, doubts, edits: this.differences(spec, now), asksAgain: this.policy === "exact" };
    return { store, resumption: new Resumption(journal, store, this.settings) };
  }

  /** Sets aside the runs of this path that had other weights or images, which a table would mix with its own. */
  async supersede(now: RunSpec): Promise<void> {
    const { model_path: model, checkpoint_fingerprint } = now;
    const hasOtherWeights = (spec: RunSpec): boolean =>
      isSameFolder(spec.model_path, model) && spec.checkpoint_fingerprint !== checkpoint_fingerprint;
    const changed = this.plan.factory.facts.adapter_path ? `${model} or its base has` : `${model} has`;
    const setAside = async (path: string, what: string): Promise<void> =>
      this.notify(`${what} changed since an earlier run, which is now in ${await this.folder.setAside(path)}`);
    for (const { path, spec } of await this.journals()) {
      const wasOwn = this.isSame({ ...spec, checkpoint_fingerprint, dtype: now.dtype }, now);
      if (wasOwn && hasOtherWeights(spec) && !isBeingWritten(path)) await setAside(path, changed);
    }
    for (const log of await this.logs()) {
      const { path, metadata, spec } = log;
      // Another --processor gives the same weights another fingerprint.
      const isComparable =
        !metadata.endpoint && isSameFolder(metadata.processor_path, this.settings.processor ?? model);
      if (isComparable && hasOtherWeights(spec)) await setAside(path, changed);
      else if (await this.hadOtherImages(log, now)) await setAside(path, "The images have");
    }
  }

  /** One file may be given twice, with two folders of images. */
  private async hadOtherImages({ spec, metadata }: KnownLog, now: RunSpec): Promise<boolean> {
    const specs = splitByBenchmark({ ...now, dtype: spec.dtype });
    const rivals = this.plan.inputs.filter((_, index) => this.isSame(spec, specs[index] as RunSpec));
    if (whyLogIsUnchecked(spec)) return false;
    for (const rival of rivals) if ((await fingerprintImages(rival)) === metadata.images_fingerprint) return false;
    return rivals.length > 0;
  }

  private async journals(): Promise<KnownJournal[]> {
    const journals: KnownJournal[] = [];
    for (const { path, header } of await this.folder.journals()) {
      if (!header) continue;
      const spec = adoptAnswerFormat(await migrateSpec(header.identity, this.plan.factory), this.settings);
      journals.push({ path, runId: header.run_id, spec });
    }
    return journals;
  }

  private async mindOtherJournals(now: RunSpec): Promise<void> {
    for (const { path } of (await this.folder.journals()).filter(({ path }) => !isBeingWritten(path))) {
      if (this.policy === "only") {
        const { spec } = (await this.journals()).find((journal) => journal.path === path) ?? {};
        const damaged = "its first line is damaged, or a newer gelato-eval wrote it";
        throw cannotResume(path, spec ? this.differences(spec, now).join("; ") : damaged, "settings");
      }
      let count = 0;
      await readEntries(path, () => count++);
      const samples = counted(count, "sample");
      this.notify(`${path} is an unfinished run with ${samples}. It is left as it is; --resume continues it.`);
    }
  }

  private isSame(stored: RunSpec, now: RunSpec): boolean {
    if (this.policy === "exact" && !isSameFolder(stored.model_path, now.model_path)) return false;
    return this.differences(stored, now).length === 0;
  }

  private differences(stored: RunSpec, now: RunSpec): string[] {
    const hasWeights = this.plan.factory.facts.stored_format !== undefined;
    return [...describeDifferences(stored, now), ...(hasWeights ? [] : describeLabelDifferences(stored, now))];
  }

  /** Under `--resume` a file may have been mended in place, since each finished sample is compared with its row. */
  private continues(stored: RunSpec, now: RunSpec): boolean {
    const annotations = stored.annotations.map((file, index) => {
      const present = now.annotations[index];
      const isSameFile = present && resolve(file.annotations_path) === resolve(present.annotations_path);
      return isSameFile && this.policy === "only" ? { ...file, annotations_sha256: present.annotations_sha256 } : file;
    });
    return this.isSame({ ...stored, annotations }, now);
  }

  /** Of several, it takes the one with these very rows, these images and this server, and then the furthest. */
  private async ownJournal(now: RunSpec): Promise<KnownJournal | undefined> {
    const images = ({ annotations }: RunSpec): string => annotations.map((file) => file.images_fingerprint).join();
    return sort(
      (await this.journals()).filter(({ spec }) => this.continues(spec, now)),
      ({ spec }) => !this.isSame(spec, now),
      ({ spec }) => images(spec) !== images(now),
      ({ spec }) => spec.endpoint !== now.endpoint,
    )[0];
  }

  private async firstThatHolds(logs: KnownLog[], now: RunSpec, input: Input): Promise<RunReader | undefined> {
    let reason: string | undefined;
    for (const { path, spec } of logs) {
      const run = await readRun(path);
      const fault = this.whyAnotherModel(spec, now) ?? whyLogIsUnchecked(spec) ?? (await this.compareRows(run, input));
      if (fault) {
        reason ??= `${path} is finished, but ${fault}. It is not taken for this run.`;
        continue;
      }
      if (now.endpoint && this.settings.modelName === undefined && Object.keys(givenLabels(now)).length === 0)
        this.notify(
          `Taking ${path} for this run's log. If the server has another model now, give its --step or --model-name.`,
        );
      return run;
    }
    if (reason) this.notify(reason);
    return undefined;
  }

  /** Reads the log beside all of today's rows and images, and says how they differ, if they do. */
  private async compareRows(run: RunReader, input: Input): Promise<string | undefined> {
    if (!input.benchmark.isRepeatable) return "a program's rows can be read only once, and so cannot be compared";
    async function* results(): AsyncGenerator<SampleResult> {
      for await (const batch of run.samples()) yield* batch as SampleResult[];
    }
    const [stored, images] = [results(), new ImagesFingerprint()];
    let rejudged = 0;
    try {
      for await (const window of pinnedWindows(input)) {
        if (window.findings.some(({ code }) => code === "annotations-changed"))
          return "its annotations have just changed";
        if (window.badRows.length > 0) return `${window.badRows[0]?.place} cannot be read now`;
        images.add(window);
        for (const sample of window.samples) {
          const { value: result } = await stored.next();
          if (result?.id !== sample.id || result.instruction !== sample.instruction) return "its rows were others";
          if (!judgeAgain(sample, result, this.settings).isSameVerdict) rejudged += 1;
        }
      }
      if (!(await stored.next()).done) return "its rows were others";
    } finally {
      await stored.return(undefined);
    }
    if (images.value !== run.summary.metadata.images_fingerprint) return "its images were others";
    return rejudged > 0 ? `${counted(rejudged, "answer")} in it would now be judged otherwise` : undefined;
  }

  private whyAnotherModel({ endpoint }: RunSpec, now: RunSpec): string | undefined {
    if (this.plan.factory.anonymous) return "a function without a modelName cannot be told from another";
    if (endpoint === undefined || endpoint === now.endpoint) return undefined;
    return `its endpoint was ${endpoint} and is now ${now.endpoint}`;
  }
}
