/** Merges the options of one `locate` call with those that its model was loaded with. */
import { randomInt } from "node:crypto";
import type { z } from "zod";
import type { BackendFactory } from "../../backends/backend.js";
import { type Fit, fitFor, fittedSize, mostPixels } from "../../grounding/image-size.js";
import type { SamplingSettings } from "../../grounding/sampling.js";
import { checkedRectangle, type Rectangle } from "../../methods/region.js";
import { checkMethodOptions, type MethodSettings, methodOptions } from "../../methods/registry.js";
import { flagName } from "../../options/flags.js";
import { parseOptions } from "../../options/parse.js";
import { checkSampling, mergeSampling, withVoteSampling } from "../../options/sampling.js";
import { locateOptions } from "../../options/schemas.js";
import { optionError } from "../../support/errors.js";

/** Where a call is silent, those of `loadModel` apply. Without a seed in either, every call draws anew. */
export type LocateOptions = z.input<typeof locateOptions> & {
  /** The model sees only this. The point is still in the whole screenshot's pixels. */
  region?: Rectangle;
  signal?: AbortSignal;
};
type Call = Omit<LocateOptions, "signal">;

export interface Loaded {
  settings: MethodSettings & { maxNewTokens: number; repetitionPenalty?: number };
  /** It holds only the options that were given. */
  sampling: Partial<SamplingSettings>;
  fit: Fit;
}

export interface CallSettings extends Pick<BackendFactory, "resize"> {
  /** It has every key, so that it hides all of the loaded method when it is spread over that. */
  method: MethodSettings;
  sampling: SamplingSettings;
  maxNewTokens?: number;
  region?: Rectangle;
}

const METHOD_OPTIONS = Object.keys(methodOptions.shape) as (keyof MethodSettings)[];

export function resolveCall(loaded: Loaded, { region, ...call }: Call): CallSettings {
  const { maxNewTokens, maxPixels, minPixels } = parseOptions(locateOptions, call);
  const most = loaded.settings.maxNewTokens;
  if ((maxNewTokens ?? 0) > most) throw noRoom(`${most} new tokens, not ${maxNewTokens}`, "maxNewTokens");
  const method = mergeMethod(loaded.settings, call);
  return {
    method,
    sampling: resolveSampling(loaded, call, method.method),
    maxNewTokens,
    resize: makeResizer(loaded.fit, { maxPixels, minPixels }),
    region: region === undefined ? undefined : checkedRectangle(region),
  };
}

function noRoom(amount: string, option: string): Error {
  const message = `The model was loaded with room for ${amount}. Give loadModel a larger ${option}.`;
  return optionError(message, flagName(option));
}

/** `method` or `zoom` takes the place of the loaded method with all its flags. Zoom's other flags adjust it. */
function mergeMethod(loaded: MethodSettings, call: Call): MethodSettings {
  const flags = METHOD_OPTIONS.filter((name) => call[name] !== undefined);
  const given: MethodSettings = Object.fromEntries(flags.map((name) => [name, call[name]]));
  const rival = call.method === "none" && flags.find((name) => name !== "method");
  if (rival) throw optionError(`--method none contradicts --${flagName(rival)}. Leave one out.`, "method");
  if (call.method === "none") given.method = undefined;
  const kept = (call.method ?? call.zoom) === undefined ? loaded : {};
  checkMethodOptions({ method: kept.method, zoom: kept.zoom, ...given });
  const { method, zoom, zoomEdge, zoomEnlarge, zoomSteps } = { ...kept, ...given };
  return { method, zoom, zoomEdge, zoomEnlarge, zoomSteps };
}

function resolveSampling(
  { settings, sampling }: Loaded,
  call: Call,
  method: MethodSettings["method"],
): SamplingSettings {
  const quietly = (): void => {};
  // The sampling of a model that was loaded to vote is the vote's, and goes with it.
  const kept = settings.method === "vote" && method !== "vote" ? { seed: sampling.seed } : sampling;
  const given = withVoteSampling({ ...mergeSampling(kept, { ...call, method }), method }, quietly);
  const { temperature, topP, answers } = parseOptions(locateOptions, given);
  const { repetitionPenalty = settings.repetitionPenalty } = call;
  const seed = given.seed ?? randomInt(2 ** 47);
  return { temperature, topP, answers, ...checkSampling(given, quietly), repetitionPenalty, seed };
}

function makeResizer(loaded: Fit, call: Partial<Fit>): CallSettings["resize"] {
  const { maxPixels = loaded.maxPixels } = call;
  if (maxPixels > loaded.maxPixels) throw noRoom(`${loaded.maxPixels} pixels, not ${maxPixels}`, "maxPixels");
  // The loaded floor gives way to a lower budget, as a preset's does.
  const { minPixels = (loaded.minPixels ?? 0) > maxPixels ? undefined : loaded.minPixels } = call;
  const fit = fitFor(loaded.factor, { maxPixels, minPixels });
  const room = mostPixels(loaded);
  return (size, name) => {
    const { width, height } = fittedSize(size, fit, name);
    // An image that grows to the floor is rounded up, and may pass the budget.
    if (call.minPixels !== undefined && width * height > room)
      throw noRoom(`${room} pixels, not the ${width}x${height} that --min-pixels ${minPixels} gives`, "maxPixels");
    return { width, height };
  };
}
