import { LEADERBOARD_RULE, leaderboardObstacle } from "../../analysis/leaderboard.js";
import { openSelections } from "../../datasets/open.js";
import { withHooks } from "../../eval/events.js";
import { parseOptions } from "../../options/parse.js";
import { sweepCallOptions } from "../../options/schemas.js";
import { recognise } from "../../scoring/benchmarks.js";
import { Problems } from "../../support/errors.js";
import type { SweepOptions } from "./sweep.js";

/** Refuses, from its annotations alone, a sweep whose logs could not go on ScreenSpot-Pro's leaderboard. */
export function checkForLeaderboard(options: SweepOptions): Promise<void> {
  return withHooks(options, async (given, watcher) => {
    const settings = parseOptions(sweepCallOptions, given);
    const problems = new Problems();
    const selections = await openSelections({ ...settings, model: settings.model[0] }, problems, watcher);
    problems.throwIfAny();
    for (const { benchmark, first } of selections) {
      const { samples, coverage } = first;
      const known = recognise(samples.map(({ imagePath, instruction }) => ({ img_filename: imagePath, instruction })));
      const obstacle = leaderboardObstacle(known, samples.length, "whyNot" in coverage && coverage.whyNot);
      if (obstacle) problems.add("INVALID_INPUT", `The sweep of ${benchmark.path} ${obstacle}. ${LEADERBOARD_RULE}`);
    }
    problems.throwIfAny();
  });
}
