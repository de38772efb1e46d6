/** ScreenSpot-Pro's submission file, as its leaderboard_submission.ipynb writes it. */
import { group as groupBy } from "d3-array";
import type { StoredRun } from "../runs/stored-run.js";
import { type KnownBenchmark, screenSpotProApplication, screenSpotProGroup } from "../scoring/benchmarks.js";
import { addTallies, type Tally, tally } from "../scoring/breakdowns.js";
import { GelatoError } from "../support/errors.js";
import { invalidates } from "../support/findings.js";
import { counted } from "../support/units.js";
import { findingLines } from "./remarks.js";
import { runNames } from "./run-names.js";

/** The shares are not rounded. `avg` is over the samples, and is not the mean of the other two. */
type Figures = Record<"icon" | "text" | "avg", number>;

interface Results {
  group: Record<string, Figures>;
  application: Record<string, Figures>;
  overall: Figures;
}

/** The keys are the models' names. */
export type Submission = Record<string, { link: string; description: string; results: Results }>;

/** Some samples of one application and one type. */
interface Count extends Tally {
  application: string;
  type: string;
}

const GROUPS = ["Dev", "Creative", "CAD", "Scientific", "Office", "OS"];
const APPLICATIONS = 26;

export const LEADERBOARD_RULE = "The leaderboard takes only a whole run of ScreenSpot-Pro, in English.";

/** Says what keeps some samples off the leaderboard. `whyNot` says why they have no official figure. */
export function leaderboardObstacle(
  known: KnownBenchmark | undefined,
  samples: number,
  whyNot: unknown,
): string | undefined {
  if (known && known.name !== "screenspot-pro") return `is of ${known.title}`;
  const reason = whyNot ? ` (${whyNot})` : "";
  if (samples !== 1581) return `has ${counted(samples, "sample")}, not ScreenSpot-Pro's 1581${reason}`;
  return known && !whyNot ? undefined : `is not known to have ScreenSpot-Pro's own samples${reason}`;
}

/** It counts by the samples' labels, or else by the table by file, which is all that the Python script's logs have. */
function countByApplication({ samples, log }: StoredRun): Count[] | undefined {
  const bySample = samples.map(({ img_filename, labels, is_correct }) => ({
    application: screenSpotProApplication({ id: "", imagePath: img_filename }) ?? "",
    type: labels?.ui_type ?? "",
    ...tally([{ is_correct }]),
  }));
  const byFile = Object.entries(log.results_by_file).flatMap(([file, { by_ui_type }]) => {
    const application = file.replace(/_(windows|macos|linux)\.json$/, "");
    return Object.entries(by_ui_type).map(([type, counts]) => ({ application, type, ...counts }));
  });
  const whole = tally(samples);
  return [bySample, byFile].find((counts) => {
    const { correct, total } = addTallies(counts);
    return (
      correct === whole.correct &&
      total === whole.total &&
      new Set(counts.map(({ application }) => application)).size === APPLICATIONS &&
      counts.every(({ application, type }) => screenSpotProGroup(application) && ["icon", "text"].includes(type))
    );
  });
}

function computeShares(counts: readonly Count[]): Figures {
  const computeShare = (wanted?: string): number => {
    const { correct, total } = addTallies(counts.filter(({ type }) => type === (wanted ?? type)));
    return total && correct / total;
  };
  return { icon: computeShare("icon"), text: computeShare("text"), avg: computeShare() };
}

function buildResults(counts: readonly Count[]): Results {
  const groups = groupBy(counts, ({ application }) => screenSpotProGroup(application));
  const applications = groupBy(counts, ({ application }) => application);
  const section = (names: string[], members: Map<unknown, Count[]>): Record<string, Figures> =>
    Object.fromEntries(names.map((name) => [name, computeShares(members.get(name) ?? [])]));
  return {
    group: section(GROUPS, groups),
    application: section([...applications.keys()].sort(), applications),
    overall: computeShares(counts),
  };
}

function findProblem(run: StoredRun): string | undefined {
  const faults = findingLines({ ...run, findings: run.findings.filter(invalidates) });
  if (faults.length > 0) return `${run.path} has no official figure. ${faults.join(" ")}`;
  const whyNot = run.officialTotal ? undefined : (run.log.why_not_official ?? "not known to be whole");
  const obstacle = leaderboardObstacle(run.known, run.samples.length, whyNot);
  if (obstacle) return `${run.path} ${obstacle}. ${LEADERBOARD_RULE}`;
  const unread = run.samples.filter(({ error_msg }) => error_msg !== null).length;
  if (2 * unread > run.samples.length)
    return `${run.path} has no click in ${unread} of its responses. To find the flags that read them, run: gelato-eval score`;
  if (countByApplication(run)) return undefined;
  return (
    `${run.path} does not tell whether each target is text or an icon. Make a log that does, ` +
    "from ScreenSpot-Pro's annotations, with: gelato-eval score FILE --json-file ANNOTATIONS --json"
  );
}

/** An entry for each run. Its link and description are the submitter's to fill in. */
export function buildSubmission(runs: readonly StoredRun[]): Submission {
  const problems = runs.flatMap((run) => findProblem(run) ?? []);
  if (problems.length > 0) throw new GelatoError("INVALID_INPUT", problems);
  const names = runNames(runs);
  return Object.fromEntries(
    runs.map((run, index) => [
      names[index],
      { link: "", description: "", results: buildResults(countByApplication(run) ?? []) },
    ]),
  );
}
