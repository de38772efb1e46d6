/** What a rank's work costs on one kind of device. docs/internals/simulation.md says where each figure comes from. */
import { z } from "zod";
import type { GPU_NAMES } from "../../options/names.js";

const positive = z.number().positive();
const seconds = z.number().min(0);

export const costsSchema = z.object({
  name: z.string(),
  /** It is null for a CPU. */
  memory_gib: positive.nullable(),
  vision_linear_tflops: positive,
  vision_attention_tflops: positive,
  decoder_linear_tflops: positive,
  decoder_attention_tflops: positive,
  memory_gb_per_second: positive,
  /** The bytes of a tensor that is summed or broadcast between two ranks. */
  link_gb_per_second: positive,
  /** One thread decodes and resizes so many of a file's pixels. */
  image_megapixels_per_second: positive,
  load_gb_per_second: positive,
  start_seconds: seconds,
  /** A step takes this besides its arithmetic and its reading of memory. */
  step_seconds: seconds,
  /** cuDNN takes this for each new length. It is zero where cuDNN does not run. */
  plan_seconds: seconds,
});
export type Costs = z.infer<typeof costsSchema>;

const HOST = { image_megapixels_per_second: 60, load_gb_per_second: 10, start_seconds: 10, step_seconds: 0.004 };

export const GPU_COSTS: Record<(typeof GPU_NAMES)[number], Costs> = {
  h100: {
    name: "H100",
    memory_gib: 79,
    vision_linear_tflops: 500,
    vision_attention_tflops: 400,
    decoder_linear_tflops: 500,
    decoder_attention_tflops: 330,
    memory_gb_per_second: 3000,
    link_gb_per_second: 250,
    ...HOST,
    plan_seconds: 0.44,
  },
  a100: {
    name: "A100",
    memory_gib: 39.4,
    vision_linear_tflops: 195,
    vision_attention_tflops: 155,
    decoder_linear_tflops: 165,
    decoder_attention_tflops: 175,
    memory_gb_per_second: 1400,
    link_gb_per_second: 110,
    ...HOST,
    plan_seconds: 0,
  },
  rtx4090: {
    name: "RTX 4090",
    memory_gib: 23.5,
    vision_linear_tflops: 140,
    vision_attention_tflops: 115,
    decoder_linear_tflops: 120,
    decoder_attention_tflops: 130,
    memory_gb_per_second: 900,
    link_gb_per_second: 8,
    ...HOST,
    plan_seconds: 0,
  },
};
