import { z } from "zod";
import { optionError } from "../support/errors.js";
import type { Method } from "./method.js";
import { ZOOM_EDGES, zoom } from "./zoom.js";
import { zoomIn } from "./zoom-in.js";
import { zoomClick } from "./zoomclick.js";

/** Published recipes have no settings. */
const RECIPES = { "zoom-in": zoomIn, zoomclick: zoomClick } satisfies Record<string, Method>;
/** A vote is among a sample's answers, each of one pass, and so is no `Method`. */
const METHOD_NAMES = [...(Object.keys(RECIPES) as (keyof typeof RECIPES)[]), "vote" as const];

const MOST_STEPS = 8;
const about = (description: string) => ({ description, affects: "questions" });

export const methodOptions = z.object({
  method: z
    .enum(METHOD_NAMES, `must be one of ${METHOD_NAMES.join(", ")}`)
    .optional()
    .meta(about("A published recipe: KV-Ground's zoom-in, ZoomClick, or GUI-RC's vote among sampled answers")),
  zoom: z
    .number("must be a share, such as 0.5")
    .gt(0, "must be above 0")
    .lt(1, "must be below 1")
    .optional()
    .meta(about("Ask again on a crop of this share of each side, around the first click")),
  zoomEdge: z
    .enum(ZOOM_EDGES, `must be one of ${ZOOM_EDGES.join(", ")}`)
    .default("shift")
    .meta(about("At an edge, shift moves the crop inwards and clip cuts it")),
  zoomEnlarge: z
    .boolean("must be true or false")
    .default(false)
    .meta(about("Enlarge each crop to the screenshot's size, with Pillow's bicubic filter")),
  zoomSteps: z
    .int("must be a whole number")
    .min(1, "must be 1 or more")
    .max(MOST_STEPS, `must be ${MOST_STEPS} or less`)
    .default(1)
    .meta(about("How many crops to ask on, each --zoom of the one before")),
});
export type MethodSettings = Partial<z.output<typeof methodOptions>>;

export function chooseMethod(settings: MethodSettings): Method | undefined {
  const { method, zoom: share, zoomEdge: edge = "shift", zoomEnlarge: enlarge = false, zoomSteps = 1 } = settings;
  if (method) return method === "vote" ? undefined : RECIPES[method];
  return share ? zoom({ share, edge, enlarge, steps: zoomSteps }) : undefined;
}

/** Tells whether a recipe gives whole pixels, whatever `--round-clicks` says. */
export function alwaysRounds(method: string | null | undefined): boolean {
  return !!method && method !== "vote";
}

/** Other tools' logs may have these keys with other meanings. */
const lenient = <T>(schema: z.ZodType<T>): z.ZodType<T | undefined> => schema.optional().catch(undefined);
const loggedSettings = z.object({
  method: lenient(methodOptions.shape.method),
  zoom: lenient(methodOptions.shape.zoom),
  zoom_edge: lenient(methodOptions.shape.zoomEdge),
  zoom_enlarge: lenient(methodOptions.shape.zoomEnlarge),
  zoom_steps: lenient(methodOptions.shape.zoomSteps),
});

export function loggedMethod(metadata: object): Method | undefined {
  const {
    zoom_edge: zoomEdge,
    zoom_enlarge: zoomEnlarge,
    zoom_steps: zoomSteps,
    ...rest
  } = loggedSettings.parse(metadata);
  return chooseMethod({ ...rest, zoomEdge, zoomEnlarge, zoomSteps });
}

/** Refuses a flag that would do nothing. `given` has only the options that the user gave. */
export function checkMethodOptions(given: MethodSettings & { roundClicks?: boolean }): void {
  const { method, zoom: share, zoomEdge, zoomEnlarge, zoomSteps, roundClicks } = given;
  const flags = Object.entries({
    zoom: share,
    "zoom-edge": zoomEdge,
    "zoom-enlarge": zoomEnlarge,
    "zoom-steps": zoomSteps,
  });
  const [flag] = flags.find(([, value]) => value !== undefined) ?? [];
  const rival = flag ?? (roundClicks === false && alwaysRounds(method) ? "no-round-clicks" : undefined);
  if (method === "vote" && flag)
    throw optionError(`--method vote is among answers on the whole screenshot. Leave out --${flag}.`, "method", flag);
  if (method && rival) {
    const fault = `--method ${method} is a whole recipe, which --${rival} cannot change`;
    const remedy = "To vary one, start from --zoom 0.5 --zoom-edge clip --zoom-enlarge --round-clicks";
    throw optionError(`${fault}. ${remedy}.`, "method", flag ?? "round-clicks");
  }
  if (!share && (zoomEdge === "clip" || zoomEnlarge || (zoomSteps ?? 1) > 1))
    throw optionError(`--${flag} needs --zoom. Give the share of each side, as in --zoom 0.5.`, flag ?? "zoom");
}
