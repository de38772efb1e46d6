/** When two loads make the same vision features of the same pixels. */
import { imageFactor } from "../../architectures/registry.js";
import type { Size } from "../../geometry/shapes.js";
import { sha256 } from "../../support/files.js";
import { UNWATCHED } from "../../support/watcher.js";
import type { ModelFiles } from "../addons.js";
import { weightsState } from "../checkpoint/fingerprint.js";
import { BYTES_PER_VALUE, type StoredTensor } from "../checkpoint/stored-tensor.js";
import type { Workload } from "../memory.js";

/** A tensor's own values, its scale and its deltas' factors, each as a tensor of its own. */
function partsOf({ scale, deltas = [], ...own }: StoredTensor): StoredTensor[] {
  const others = [scale?.values, ...deltas.flatMap(({ a, b, magnitude }) => [a, b, magnitude])];
  return [own, ...others.flatMap((values, index) => (values ? { ...values, name: `${own.name} ${index}` } : []))];
}

/** Of all that the tower computes with, wherever it is stored. The mergers and any adapter's changes are part of it. */
export async function towerDigest({ config, pixelScale, tensors }: ModelFiles): Promise<string> {
  const own = tensors.filter(({ name }) => name.startsWith("visual.")).sort((a, b) => (a.name < b.name ? -1 : 1));
  const { digest } = await weightsState({ folder: "the vision tower", tensors: own.flatMap(partsOf) }, UNWATCHED);
  const anywhere = (key: string, value: unknown): unknown => (key === "file" || key === "offset" ? undefined : value);
  return sha256(JSON.stringify([config.family, config.vision, pixelScale, own, digest], anywhere));
}

export function featureBytes({ config, dtype }: Workload, { width, height }: Size): number {
  const tokens = (width * height) / imageFactor(config) ** 2;
  return (1 + config.vision.deepstackLayers.length) * tokens * config.text.hiddenSize * BYTES_PER_VALUE[dtype];
}
