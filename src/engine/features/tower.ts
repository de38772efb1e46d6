import { imageFactor } from "../../architectures/registry.js";
import type { Size } from "../../geometry/shapes.js";
import { sha256 } from "../../support/disk/files.js";
import { UNWATCHED } from "../../support/watcher.js";
import type { ModelFiles } from "../addons.js";
import { readWeightsState } from "../checkpoint/fingerprint.js";
import { BYTES_PER_VALUE, type StoredTensor } from "../checkpoint/stored-tensor.js";
import type { Workload } from "../memory.js";

/** Returns a tensor's own values, its scale and its deltas' factors, each as a tensor of its own. */
function splitTensor({ scale, deltas = [], ...own }: StoredTensor): StoredTensor[] {
  const others = [scale?.values, ...deltas.flatMap(({ a, b, magnitude }) => [a, b, magnitude])];
  return [own, ...others.flatMap((values, index) => (values ? { ...values, name: `${own.name} ${index}` } : []))];
}

/** The digest covers all that the tower computes with, the mergers and any adapter's changes included. */
export async function towerDigest({ config, pixelScale, tensors }: ModelFiles): Promise<string> {
  const own = tensors.filter(({ name }) => name.startsWith("visual.")).sort((a, b) => (a.name < b.name ? -1 : 1));
  const { digest } = await readWeightsState(
    { folder: "the vision tower", tensors: own.flatMap(splitTensor) },
    UNWATCHED,
  );
  const anywhere = (key: string, value: unknown): unknown => (key === "file" || key === "offset" ? undefined : value);
  return sha256(JSON.stringify([config.family, config.vision, pixelScale, own, digest], anywhere));
}

export function featureBytes({ config, dtype }: Workload, { width, height }: Size): number {
  const tokens = (width * height) / imageFactor(config) ** 2;
  return (1 + config.vision.deepstackLayers.length) * tokens * config.text.hiddenSize * BYTES_PER_VALUE[dtype];
}
