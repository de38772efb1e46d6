/** Finished logs may hold the responses to the very questions that a run will ask, which then need no model. */
import { sort } from "d3-array";
import type { Backend, Placement } from "../backends/backend.js";
import { CallBackend } from "../backends/calls.js";
import type { Pass, Response, Responses, View } from "../grounding/pass.js";
import { isSampled, seedSampling } from "../grounding/sampling.js";
import { type Answerer, askPasses, eachAnswer } from "../methods/passes.js";
import type { Effect } from "../options/schemas.js";
import type { RunSettings } from "../options/settings.js";
import { loggedPasses } from "../runs/judging/results.js";
import { whyLogIsUnchecked } from "../runs/migrations.js";
import { isSameFolder } from "../runs/model-name.js";
import type { ListedLog } from "../runs/output-folder.js";
import { readRun } from "../runs/read-run.js";
import { ResultStore } from "../runs/result-store.js";
import { describeDifferences, differingOptions, type RunSpec, splitByBenchmark } from "../runs/run-spec.js";
import type { KnownLog } from "./history.js";
import type { Input, RunPlan } from "./preflight.js";
import { fingerprintImages, fitScreenshots, type Task } from "./screenshots.js";

/** Options with these effects do not change the response to a given question. */
const MAY_DIFFER: readonly Effect[] = ["questions", "verdict", "label"];
/** It reads so many logs for each benchmark, so that a grid's reading does not grow with the square of its cells. */
const MOST_LOGS_READ = 4;

const UNKNOWN = new Error("No log has this response.");
const NOBODY = { answer: () => Promise.reject(UNKNOWN), hold: () => () => {} };

type Request = Parameters<Answerer["answer"]>[0];

export class ResponseCache {
  readonly sources: (ListedLog & { benchmark: number; store: ResultStore })[] = [];
  /** It has every pass of every sample. */
  isComplete = true;

  constructor(
    private readonly settings: RunSettings,
    private readonly plan: RunPlan,
  ) {}

  /** `others` are further selections from the same files, whose samples a log may also have. */
  async load(logs: readonly KnownLog[], spec: RunSpec, others: readonly Input[]): Promise<void> {
    for (const [benchmark, one] of splitByBenchmark(spec).entries()) {
      const input = this.plan.inputs[benchmark] as Input;
      const selections = new Set([input, ...others.filter((other) => other.benchmark.path === input.benchmark.path)]);
      let hasAll = false;
      for (const log of logsAskedAlike(logs, one).slice(0, MOST_LOGS_READ)) {
        const store = await ResultStore.fromRun(await readRun(log.path));
        if (await hadSameImages(selections, log, store)) this.sources.push({ ...log, benchmark, store });
        else await store.close();
        hasAll = await this.hasAll(benchmark);
        if (hasAll) break;
      }
      this.isComplete &&= hasAll;
    }
  }

  /** Answers about one sample, and leaves to `backend` what no log has. */
  before(backend: Answerer, task: Task): Answerer {
    return {
      answer: async (request) => this.find(request, task) ?? backend.answer(request),
      hold: (imageKey) => backend.hold(imageKey),
    };
  }

  /** This serves a run that needs no model. Its log then names the devices that gave the responses. */
  backend(): Backend {
    const { metadata } = this.sources[0] as ListedLog;
    const { dtype, devices, threads, max_batch_tokens, op_set, ops, layout, versions } = metadata;
    const placement = { devices, threads, max_batch_tokens, op_set, ops, layout, libtorch: versions.libtorch };
    return Object.assign(new CallBackend(NOBODY, 1), { dtype: dtype ?? undefined, placement: placement as Placement });
  }

  async close(): Promise<void> {
    for (const { store } of this.sources) await store.close();
  }

  private async hasAll(benchmark: number): Promise<boolean> {
    const { settings, plan } = this;
    try {
      for await (const { screenshots } of (plan.inputs[benchmark] as Input).windows())
        for (const screenshot of fitScreenshots(screenshots, plan.factory, settings).fitted)
          for (const sample of screenshot.samples) {
            const answerer = this.before(NOBODY, { benchmark, sample });
            await askPasses(answerer, screenshot, sample, settings, { settings, id: sample.id });
          }
      return true;
    } catch (error) {
      if (error === UNKNOWN) return false;
      throw error;
    }
  }

  private find({ sampling, firstAnswer = 0, ...view }: Request, { benchmark, sample }: Task): Responses | undefined {
    const draw = { settings: this.settings, id: sample.id };
    for (const { store } of this.sources.filter((source) => source.benchmark === benchmark)) {
      const result = store.get(sample.id)?.result;
      if (result?.instruction !== sample.instruction || result.img_filename !== sample.imagePath) continue;
      const answers = eachAnswer(loggedPasses(result, undefined));
      const responses = (sampling?.seeds ?? [undefined]).map((seed, index): Response | undefined => {
        const answer = firstAnswer + index;
        const seedAt = (pass: number): number | undefined =>
          isSampled(draw.settings) ? seedSampling(draw, pass, answer, 1).seeds[0] : undefined;
        return answers[answer]?.passes.find((pass, at) => isSameView(pass, view) && seedAt(at) === seed)?.response;
      });
      if (responses.every((response) => response !== undefined)) return responses as Responses;
    }
    return undefined;
  }
}

/** A log has one fingerprint for all its images, so some selection must have all its samples. */
async function hadSameImages(
  selections: Iterable<Input>,
  { metadata }: ListedLog,
  store: ResultStore,
): Promise<boolean> {
  for (const selection of selections)
    if ((await fingerprintImages(selection, ({ id }) => store.has(id))) === metadata.images_fingerprint) return true;
  return false;
}

function isSameView(pass: Pass, view: View): boolean {
  const sides = ({ crop, enlarged, resized }: View): string =>
    [crop?.left, crop?.top, ...[crop, enlarged, resized].flatMap((size) => [size?.width, size?.height])].join();
  return sides(pass) === sides(view);
}

/** Gives the logs of these weights, this prompt and this one benchmark. Those with the same views come first. */
function logsAskedAlike(logs: readonly KnownLog[], now: RunSpec): KnownLog[] {
  const alike = logs.filter(({ spec, complete }) => {
    const isOwn = !spec.endpoint && isSameFolder(spec.model_path, now.model_path);
    return complete && isOwn && !whyLogIsUnchecked(spec) && describeDifferences(spec, now, MAY_DIFFER).length === 0;
  });
  return sort(
    alike,
    ({ spec }) => spec.max_pixels !== now.max_pixels || spec.min_pixels !== now.min_pixels,
    ({ spec }) => differingOptions(spec, now).filter(({ affects }) => affects === "questions").length,
  );
}
