import { z } from "zod";
import type { Point, Region, Size } from "../geometry/shapes.js";
import { pairSchema, passSchema } from "../grounding/pass.js";
import type { Method } from "./method.js";

function cropSize({ width, height }: Size, share: number): Size {
  const part = (side: number): number => Math.max(1, Math.round(side * share));
  return { width: part(width), height: part(height) };
}

/** Centred on the click. At an edge it moves inwards rather than shrinking, so every crop has one size. */
export function cropAround([x, y]: Point, screen: Size, share: number): Region {
  const size = cropSize(screen, share);
  const start = (centre: number, side: keyof Size): number =>
    Math.max(0, Math.min(Math.round(centre - size[side] / 2), screen[side] - size[side]));
  return { left: start(x, "width"), top: start(y, "height"), ...size };
}

const logged = passSchema.extend({
  crop: z.object({ left: z.int(), top: z.int(), width: z.int(), height: z.int() }),
  first_click: pairSchema,
  first_is_correct: z.boolean(),
});

/** Asks again on a crop around the first click. Where that gives no click, the first one stands. */
export const zoom: Method<number, z.infer<typeof logged>> = {
  option: z
    .number("must be a share, such as 0.5")
    .gt(0, "must be above 0")
    .lt(1, "must be below 1")
    .describe("Ask again on a crop of this share of each side, around the first click"),
  logged: logged.describe("The second pass, where the first gave a click"),
  plan: (size, share) => ({
    cropSizes: [cropSize(size, share)],
    askFurther: async (first, ask) => (first.kind === "click" ? [await ask(cropAround(first.point, size, share))] : []),
  }),
  decide(first, [second], read) {
    const fine = second && first.prediction.kind === "click" ? read(second) : undefined;
    return second && fine?.kind === "click" ? { prediction: fine, pass: second } : first;
  },
  toLog([second], { predicted_click: first_click, is_correct: first_is_correct }) {
    if (!second?.crop || !first_click) return undefined;
    const { crop, ...pass } = second;
    return { first_click, first_is_correct, crop, ...pass };
  },
  fromLog: (second) => [second],
};
