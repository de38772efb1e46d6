import { elementCount } from "../../../architectures/shapes.js";
import type { Shape } from "../../../architectures/tensors.js";
import { printable } from "../../../support/text.js";
import { BYTES_PER_VALUE, type StoredType } from "../stored-tensor.js";
import type { TorchArchive } from "./archive.js";
import { PyObject, unpickleDict, type Value } from "./pickle.js";

export interface LocalTensor {
  dtype: StoredType;
  /** Its first value lies here in the file. */
  offset: number;
  shape: Shape;
  wholeShape: Shape;
  /** The checksum is known where the tensor fills its storage. */
  crc32?: number;
  /** It is the `index`th part along `dim`. Otherwise it is the whole. */
  split?: { dim: number; index: number };
}

/** The file is sound, but holds what the engine cannot put together. */
export class Unsupported extends Error {}

const STORAGES = new Map<Value | undefined, StoredType>([
  ["torch.FloatStorage", "float32"],
  ["torch.BFloat16Storage", "bfloat16"],
  ["torch.HalfStorage", "float16"],
]);
const TENSOR = "torch._utils._rebuild_tensor_v2";
const PARAMETER = "torch._utils._rebuild_parameter";
const SUBCLASS = "torch._tensor._rebuild_from_type_v2";
const DTENSOR = "torch.distributed.tensor.DTensor";
const SHARD = "torch.distributed.tensor.placement_types.Shard";
const REPLICATE = "torch.distributed.tensor.placement_types.Replicate";

const KNOWN_NAMES = new Set([
  ...(STORAGES.keys() as Iterable<string>),
  ...[TENSOR, PARAMETER, SUBCLASS, DTENSOR, SHARD, REPLICATE],
  "collections.OrderedDict",
  "torch.IntStorage", // a mesh's ranks
  "torch.Size",
  "torch.Tensor",
  "torch.device",
  "torch.float32",
  "torch.bfloat16",
  "torch.float16",
  "torch.serialization._get_layout",
  "torch._utils._rebuild_wrapper_subclass",
  "torch.distributed.device_mesh.DeviceMesh",
  "torch.distributed._mesh_layout._MeshLayout",
  "torch.distributed._mesh_layout._FlatLayout",
  "torch.distributed.tensor._dtensor_spec.DTensorSpec",
  "torch.distributed.tensor._dtensor_spec.TensorMeta",
  "torch.distributed.tensor._dtensor_spec.ShardOrderEntry",
]);

const MOST_DIMENSIONS = 8;

const unexpected = (): Error => new Error("is not a tensor as torch saves one");

function object(value: Value | undefined, type?: string): PyObject {
  if (value instanceof PyObject && (type === undefined || value.type === type)) return value;
  throw unexpected();
}

function count(value: Value | undefined): number {
  if (Number.isSafeInteger(value) && (value as number) >= 0) return value as number;
  throw unexpected();
}

/** Returns a tuple's or a list's items, of which there is one for each dimension. */
function perDimension(value: Value | undefined): readonly Value[] {
  const { items, args } = object(value);
  if ((items ?? args).length > MOST_DIMENSIONS) throw unexpected();
  return items ?? args;
}

const counts = (value: Value | undefined): number[] => perDimension(value).map(count);
const readName = (value: Value | undefined): Value | undefined => object(value, "name").args[0];

/** Returns an attribute in an object's state, which is a dict, or a pair whose second is the dict of its slots. */
function attribute(state: Value | undefined, key: string): Value | undefined {
  const { type, args } = object(state);
  const items = object(type === "tuple" ? args[1] : state, "dict").items ?? [];
  for (let at = 0; at < Math.min(items.length, 128); at += 2) if (items[at] === key) return items[at + 1];
  return undefined;
}

function isContiguous(shape: Shape, strides: readonly number[]): boolean {
  let stride = 1;
  for (let dim = shape.length - 1; dim >= 0; dim--) {
    if (shape[dim] !== 1 && strides[dim] !== stride) return false;
    stride *= shape[dim] as number;
  }
  return true;
}

function plainTensor(args: readonly Value[], storages: TorchArchive["storages"]): LocalTensor {
  const [, storageType, key] = object(object(args[0], "persistent id").args[0], "tuple").args;
  const dtype = STORAGES.get(readName(storageType));
  if (!dtype) throw new Unsupported(`is stored as ${readName(storageType)}`);
  const shape = counts(args[2]);
  const size = elementCount(shape);
  if (size === 0) return { dtype, offset: 0, shape, wholeShape: shape };
  if (!isContiguous(shape, counts(args[3]))) throw new Unsupported("is not contiguous");
  const storage = storages.get(key as string);
  if (!storage) throw new Error("has no values in it, as when saving is interrupted");
  const skipped = count(args[1]) * BYTES_PER_VALUE[dtype];
  const length = size * BYTES_PER_VALUE[dtype];
  if (skipped + length > storage.length) throw new Error("is longer than its storage");
  const crc32 = length === storage.length ? storage.crc32 : undefined;
  return { dtype, offset: storage.offset + skipped, shape, wholeShape: shape, crc32 };
}

/** Only the rank's own coordinates are read from the mesh, since torch has changed how it pickles the rest. */
function readSplit(spec: Value, dimensions: number): LocalTensor["split"] {
  const placements = perDimension(attribute(spec, "placements")).map((placement) => object(placement));
  const splitting = placements.filter(({ type }) => type !== REPLICATE);
  if (splitting.length > 1) throw new Unsupported("is split along more than one dimension of the mesh");
  if (splitting.length === 0) return undefined;
  const shard = object(splitting[0], SHARD);
  const coordinates = perDimension(attribute(object(attribute(spec, "mesh")).state, "_coordinate_on_dim"));
  const dim = count(attribute(shard.state, "dim"));
  if (dim >= dimensions) throw unexpected();
  return { dim, index: count(coordinates[placements.indexOf(shard)]) };
}

function readTensor(value: Value | undefined, storages: TorchArchive["storages"]): LocalTensor {
  const { type, args } = object(value);
  if (type === TENSOR) return plainTensor(args, storages);
  if (type === PARAMETER) return plainTensor(object(args[0], TENSOR).args, storages);
  const [rebuild, subclass, inner, state] = object(value, SUBCLASS).args;
  const innerArgs = object(inner, "tuple").args;
  if (readName(rebuild) === TENSOR) return plainTensor(innerArgs, storages);
  if (readName(subclass) !== DTENSOR) throw unexpected();
  const local = plainTensor(object(attribute(state, "_local_tensor"), TENSOR).args, storages);
  local.wholeShape = counts(innerArgs[2]);
  local.split = readSplit(object(attribute(state, "_spec")).state, local.wholeShape.length);
  return local;
}

export function readStateDict({ pickle, storages }: TorchArchive): Map<string, LocalTensor> {
  const tensors = new Map<string, LocalTensor>();
  const outermost = unpickleDict(pickle, KNOWN_NAMES, (entries) => {
    for (let at = 0; at < entries.length; at += 2) {
      const name = entries[at];
      if (typeof name !== "string") throw new Error("it holds no state dict");
      try {
        tensors.set(name, readTensor(entries[at + 1], storages));
      } catch (error) {
        (error as Error).message = `${printable(name.slice(0, 200))} ${(error as Error).message}`;
        throw error;
      }
    }
  });
  const isDict = outermost instanceof PyObject && ["dict", "collections.OrderedDict"].includes(outermost.type);
  if (!isDict) throw new Error("it holds no state dict");
  return tensors;
}
