/** A flag that has no effect is refused, since whoever gave it believes that it had one. */
import { OptionError } from "../support/errors.js";
import { flagName } from "./flags.js";

/** They say how a response becomes a click. */
export const READING_OPTIONS = ["answerFormat", "axes", "coordinates", "pixelSpaceOutput", "roundClicks"];

/** They choose and read a file of annotations. */
export const ANNOTATION_OPTIONS = ["split", "revision", "instructionOnly"];

/** Throws if any of `names` is set in `given`. `why` completes "--flag has no effect". */
export function refuseIdle(given: object, names: readonly string[], why: string): void {
  const isSet = (value: unknown): boolean => value !== undefined && !(Array.isArray(value) && value.length === 0);
  const flags = Object.entries(given).flatMap(([name, value]) =>
    names.includes(name) && isSet(value) ? flagName(name) : [],
  );
  if (flags.length === 0) return;
  throw new OptionError(flags.map((flag) => [`--${flag} has no effect ${why}. Leave it out.`, [flag]]));
}

/** --distributed-mode and --num-gpus are the Python script's, whose commands must run unchanged. */
const FOR_ENGINE = [
  ...["baseModel", "processor", "featureDir", "featureCache", "device", "dtype", "maxBatchTokens", "threads"],
  ...["tensorParallel", "dataParallel", "ops", "stepTimeout"],
];
const FOR_ENDPOINT = ["requestTimeout", "retries"];

/** Refuses the flags of another kind of model than the one that answers. */
export function refuseIdleFor(answerer: "engine" | "endpoint" | "function", given: object): void {
  if (answerer === "endpoint") refuseIdle(given, FOR_ENGINE, "with --endpoint, where the server runs the model");
  else if (answerer === "function") refuseIdle(given, [...FOR_ENGINE, ...FOR_ENDPOINT], "on a function");
  else refuseIdle(given, [...FOR_ENDPOINT, "concurrency"], "without --endpoint");
}
