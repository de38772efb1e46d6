import { sha256 } from "../../support/disk/files.js";
import type { ModelFiles } from "../addons.js";
import { BYTES_PER_VALUE } from "../checkpoint/stored-tensor.js";
import type { Workload } from "../memory.js";

/** Names all that the tower computes with. `digest` is of its stored values, and `arithmetic` is whatever else counts. */
export function nameTower({ config, pixelScale, tensors }: ModelFiles, digest: string, arithmetic: unknown[]): string {
  const own = tensors.filter(({ name }) => name.startsWith("visual.")).sort((a, b) => (a.name < b.name ? -1 : 1));
  const anywhere = (key: string, value: unknown): unknown => (key === "pieces" ? undefined : value);
  const described = JSON.stringify([config.family, config.vision, pixelScale, own, digest, arithmetic], anywhere);
  return sha256(described).slice(0, 32);
}

export function featureBytes({ config, dtype }: Workload, tokens: number): number {
  return (1 + config.vision.deepstackLayers.length) * tokens * config.text.hiddenSize * BYTES_PER_VALUE[dtype];
}
