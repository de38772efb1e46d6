/** The first release's logs and journals have this fingerprint. Only their migration asks for it. */
import { createHash } from "node:crypto";
import type { ModelFiles } from "../../engine/addons.js";
import { byteLength } from "../../engine/checkpoint/stored-tensor.js";
import type { Processor } from "../../grounding/processor.js";
import { PROMPTS } from "../../grounding/prompt-modes.js";
import { withFile } from "../../support/disk/files.js";

const SAMPLED_TENSORS = 2048;
const SAMPLED_BYTES = 8192;

/** It hashes the configuration, one encoded prompt, and the start of each tensor. */
export async function sampleFingerprint(
  { config, pixelScale, tensors }: ModelFiles,
  processor: Processor,
): Promise<string> {
  const size = { width: processor.factor, height: processor.factor };
  const prompt = { ...processor.encode(PROMPTS.gelato, "Save 1", size, config.imageToken), prefill: "" };
  const hash = createHash("sha256").update(JSON.stringify([config, pixelScale, prompt]));
  const stride = Math.ceil(tensors.length / SAMPLED_TENSORS) | 1;
  const sorted = tensors.toSorted((a, b) => (a.name < b.name ? -1 : 1));
  for (const { name, dtype, pieces } of sorted.filter((_, index) => index % stride === 0)) {
    for (const { file, offset, shape } of pieces.slice(0, 1)) {
      const length = Math.min(SAMPLED_BYTES, byteLength({ shape, dtype }));
      const read = await withFile(file, (handle) => handle.read(Buffer.alloc(length), 0, length, offset));
      hash.update(name).update(read.buffer);
    }
  }
  return hash.digest("hex");
}
