/** The parts from which an architecture lists its tensors. */
export type Shape = number[];

/** Unless it says otherwise, every rank holds a tensor whole. Key and value heads are copied once ranks outnumber them. */
export type Sharding = "byRanks" | "byKeyValueHeads";

export interface TensorSpec {
  name: string;
  shape: Shape;
  sharding?: Sharding;
}

export function within(prefix: string, tensors: TensorSpec[]): TensorSpec[] {
  return tensors.map((tensor) => ({ ...tensor, name: `${prefix}.${tensor.name}` }));
}

export function times(prefix: string, count: number, tensors: (index: number) => TensorSpec[]): TensorSpec[] {
  return [...Array(count).keys()].flatMap((index) => within(`${prefix}.${index}`, tensors(index)));
}

export function sharded(tensors: TensorSpec[], sharding: Sharding = "byRanks"): TensorSpec[] {
  return tensors.map((tensor) => ({ ...tensor, sharding }));
}

function weighted(name: string, shape: Shape, bias: boolean): TensorSpec[] {
  return [{ name: `${name}.weight`, shape }, ...(bias ? [{ name: `${name}.bias`, shape: shape.slice(0, 1) }] : [])];
}

export function linear(name: string, inputs: number, outputs: number, bias = true): TensorSpec[] {
  return weighted(name, [outputs, inputs], bias);
}

export function norm(name: string, width: number, bias: boolean): TensorSpec[] {
  return weighted(name, [width], bias);
}

export function gatedMlp(width: number, inner: number, bias: boolean): TensorSpec[] {
  return [
    ...linear("gate_proj", width, inner, bias),
    ...linear("up_proj", width, inner, bias),
    ...linear("down_proj", inner, width, bias),
  ];
}

export function attention(
  { hiddenSize, heads, keyValueHeads, headSize }: Record<"hiddenSize" | "heads" | "keyValueHeads" | "headSize", number>,
  bias: { inputs: boolean; output: boolean },
  { gated } = { gated: false },
): TensorSpec[] {
  const projection = (name: string, count: number) => linear(name, hiddenSize, count * headSize, bias.inputs);
  const output = linear("o_proj", heads * headSize, hiddenSize, bias.output);
  return [
    ...sharded(projection("q_proj", gated ? 2 * heads : heads)),
    ...sharded([...projection("k_proj", keyValueHeads), ...projection("v_proj", keyValueHeads)], "byKeyValueHeads"),
    ...sharded(output.slice(0, 1)),
    ...output.slice(1), // a row-parallel layer's bias is whole
  ];
}

/** Lists the patch embedding and the blocks of a vision tower. `bias` is for the embedding and the norms. */
export function visionTrunk(
  { hiddenSize, frames, patchSize, layers }: Record<"hiddenSize" | "frames" | "patchSize" | "layers", number>,
  mlp: TensorSpec[],
  bias: boolean,
): TensorSpec[] {
  return [
    ...weighted("patch_embed.proj", [hiddenSize, 3, frames, patchSize, patchSize], bias),
    ...times("blocks", layers, () => [
      ...norm("norm1", hiddenSize, bias),
      ...linear("attn.qkv", hiddenSize, 3 * hiddenSize),
      ...linear("attn.proj", hiddenSize, hiddenSize),
      ...norm("norm2", hiddenSize, bias),
      ...within("mlp", mlp),
    ]),
  ];
}
