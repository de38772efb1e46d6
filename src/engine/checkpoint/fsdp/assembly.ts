/** Puts the ranks' parts of each tensor side by side, in the order of their places in the mesh. */
import { elementCount } from "../../../architectures/shapes.js";
import type { Shape } from "../../../architectures/tensors.js";
import { printable } from "../../../support/text.js";
import type { Piece, StoredTensor } from "../stored-tensor.js";
import type { LocalTensor } from "./state-dict.js";

interface AssembledTensor {
  first: LocalTensor;
  /** The key is a part's place in the mesh. A second replica's part is left out. */
  parts: Map<number, Piece>;
  values: number;
}

function agree(a: Shape, b: Shape, exceptIn?: number): boolean {
  return a.length === b.length && a.every((side, dim) => dim === exceptIn || side === b[dim]);
}

function belongsWith(part: LocalTensor, { dtype, wholeShape, split }: LocalTensor): boolean {
  if (part.dtype !== dtype || part.split?.dim !== split?.dim || !agree(part.wholeShape, wholeShape)) return false;
  return elementCount(part.shape) === 0 || agree(part.shape, wholeShape, split?.dim);
}

export class Assembly {
  private readonly wholes = new Map<string, AssembledTensor>();

  /** Throws if the rank's tensors are not those of the ranks before it. */
  add(file: string, tensors: ReadonlyMap<string, LocalTensor>): void {
    if (this.wholes.size === 0)
      for (const [name, first] of tensors) this.wholes.set(name, { first, parts: new Map(), values: 0 });
    if (tensors.size !== this.wholes.size)
      throw new Error(`it has ${tensors.size} tensors, and the shards before it have ${this.wholes.size}`);
    for (const [name, part] of tensors) {
      const whole = this.wholes.get(name);
      if (!whole || !belongsWith(part, whole.first)) throw new Error(`its ${printable(name)} does not fit the others`);
      const [index, values] = [part.split?.index ?? 0, elementCount(part.shape)];
      if (values === 0 || whole.parts.has(index)) continue;
      const { offset, shape, crc32 } = part;
      whole.parts.set(index, { file, offset, start: shape.map(() => 0), shape, crc32 });
      whole.values += values;
    }
  }

  /** Returns the name of a tensor whose parts do not yet add up. */
  unfinished(): string | undefined {
    for (const [name, { first, values }] of this.wholes) if (values !== elementCount(first.wholeShape)) return name;
    return undefined;
  }

  tensors(): StoredTensor[] {
    return [...this.wholes].map(([name, { first, parts }]) => {
      const pieces = [...parts].sort(([a], [b]) => a - b).map(([, piece]) => piece);
      if (first.split) lineUp(pieces, first.split.dim);
      return { name, dtype: first.dtype, shape: first.wholeShape, pieces };
    });
  }
}

function lineUp(pieces: readonly Piece[], dim: number): void {
  let next = 0;
  for (const { start, shape } of pieces) {
    start[dim] = next;
    next += shape[dim] as number;
  }
}
