// @quick
import {
  copyFileSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { basename, join } from "node:path";
import { crc32 } from "node:zlib";
import { readArchive } from "../../src/engine/checkpoint/fsdp/archive.js";
import { findShardFolder, listShardedTensors } from "../../src/engine/checkpoint/fsdp/shards.js";
import { scanTensors } from "../../src/engine/checkpoint/scan.js";
import { listTensorFiles } from "../../src/engine/checkpoint/stored-tensor.js";
import { withinStep } from "../../src/hub/models.js";
import { folderName } from "../../src/runs/model-name.js";
import { withFile } from "../../src/support/disk/files.js";
import { RELEASED_TOY, scratch, scratchCopy, TOY_BENCHMARK } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { expectRefusal } from "../helpers/runs";
import { readTensors } from "../programs/safetensors.js";
import { SHARD_FIXTURES, SMALL_TENSORS, shardName, writeToyStep, writeZip64Shard, zipOf } from "../programs/shards.js";

const SMALL = readdirSync(join(SHARD_FIXTURES, "small"));
const small = (name) => join(SHARD_FIXTURES, "small", `torch-2.8-${name}`);
const product = (sides) => sides.reduce((count, side) => count * side, 1);
const readAt = async (file, offset, length) =>
  (await withFile(file, (handle) => handle.read(Buffer.alloc(length), 0, length, offset))).buffer;

/** The whole tensor, from the bytes that its pieces point to. */
async function assembled({ dtype, shape, pieces }) {
  const values = new Float32Array(product(shape)).fill(Number.NaN);
  const [bits, width] = [new Uint32Array(values.buffer), dtype === "float32" ? 4 : 2];
  for (const piece of pieces) {
    const bytes = await readAt(piece.file, piece.offset, product(piece.shape) * width);
    for (let at = 0; at < bytes.length / width; at++) {
      const place = (dim) =>
        piece.start[dim] + (Math.floor(at / product(piece.shape.slice(dim + 1))) % piece.shape[dim]);
      const index = shape.reduce((before, side, dim) => before * side + place(dim), 0);
      bits[index] = width === 4 ? bytes.readUInt32LE(4 * at) : bytes.readUInt16LE(2 * at) << 16;
    }
  }
  return { shape, values };
}

const WITH_TIED_HEAD = new Map([...SMALL_TENSORS, ["lm_head.weight", SMALL_TENSORS.get("model.embed_tokens.weight")]]);

async function expectTensors(folder, expected = WITH_TIED_HEAD) {
  const tensors = (await listShardedTensors(folder)).filter(({ name }) => !name.startsWith("filler"));
  expect(tensors.map(({ name }) => name).sort()).toEqual([...expected.keys()].sort());
  for (const tensor of tensors) {
    const [ours, { shape, values }] = [await assembled(tensor), expected.get(tensor.name)];
    const isSame = Buffer.from(ours.values.buffer).equals(Buffer.from(values.buffer));
    expect([tensor.name, ours.shape, isSame]).toEqual([tensor.name, shape, true]);
    expect(tensor.pieces.filter((piece) => product(piece.shape) === 0)).toEqual([]);
  }
  return tensors;
}

/** A shard in another program's zip file, with `change` made to its entries. */
async function rezip(file, change = (_entries) => {}, options = {}) {
  const [{ pickle, storages }, entries] = [await readArchive(file), {}];
  entries["a/data.pkl"] = pickle;
  for (const [key, { offset, length }] of storages) entries[`a/data/${key}`] = await readAt(file, offset, length);
  change(entries);
  writeFileSync(file, await zipOf(entries, options));
}

describe("shards that torch wrote", () => {
  test("are at hand from two versions", () => expect(SMALL).toHaveLength(8));

  test.each(SMALL)("%s hold the tensors that were saved", (name) => expectTensors(join(SHARD_FIXTURES, "small", name)));

  test("hold the toy checkpoint", () => expectTensors(join(SHARD_FIXTURES, "toy"), readTensors(RELEASED_TOY)));

  test("may be split along any dimension, unevenly, and not reach every rank", async () => {
    const shapes = async (name, tensor) =>
      (await listShardedTensors(small(name))).find((one) => one.name.endsWith(tensor)).pieces.map(({ shape }) => shape);
    expect(await shapes("fsdp2-even-one-storage", "down_proj")).toEqual(Array(3).fill([5, 7, 8]));
    expect(await shapes("fsdp2", "embed_tokens.weight")).toEqual([...Array(6).fill([2, 4]), [1, 4]]);
  });

  test("may lie beyond 4 GiB, in ZIP64", async () => {
    const tensors = await expectTensors(writeZip64Shard(scratch()));
    expect(Math.min(...tensors.map(({ pieces }) => pieces[0].offset))).toBeGreaterThan(2 ** 32);
  });

  test.each([
    [[], [0, 1, 2, 3]],
    [
      [4, 5, 6, 7],
      [0, 1, 2, 3],
    ],
    [
      [0, 1, 2, 3],
      [4, 5, 6, 7],
    ],
    [[1], [0, 2, 3, 5]],
  ])("of two replicas, without the ranks %j, are read from %j", async (absent, used) => {
    const folder = scratchCopy(small("fsdp1-ddp-bfloat16"));
    for (const rank of absent) rmSync(join(folder, shardName(8, rank)));
    const files = listTensorFiles(await expectTensors(folder)).map((file) => basename(file));
    expect(files.sort()).toEqual(used.map((rank) => shardName(8, rank)));
  });

  test("have checksums that hold over any number of chunks", async () => {
    const tensors = await listShardedTensors(writeZip64Shard(scratch()));
    expect(tensors.filter(({ pieces }) => pieces[0].crc32 === undefined)).toEqual([]);
    const [{ file, offset }] = tensors[0].pieces;
    // The zeros, and the entries after them.
    const [start, bytes] = [offset + 2 ** 32 - 9_000_000, 9_002_000];
    const piece = {
      file,
      offset: start,
      start: [0],
      shape: [bytes / 4],
      crc32: crc32(await readAt(file, start, bytes)),
    };
    const scan = (one) => scanTensors([{ name: "a", dtype: "float32", shape: piece.shape, pieces: [one] }]);
    await scan(piece);
    await expect(scan({ ...piece, offset: start + 4 })).rejects.toThrow("fails its checksum");
  });

  test.each([false, true])("may have been zipped anew, with ZIP64: %j", async (forceZip64Format) => {
    const folder = scratchCopy(small("fsdp2"));
    for (const name of readdirSync(folder)) await rezip(join(folder, name), undefined, { forceZip64Format });
    await expectTensors(folder);
  });
});

describe("a step's folders", () => {
  const laidOut = (...paths) => {
    const step = scratch();
    for (const path of paths) {
      mkdirSync(join(step, path, ".."), { recursive: true });
      writeFileSync(join(step, path), "");
    }
    return step;
  };
  const SHARD = shardName(1, 0);

  test("give their logs one name", () =>
    expect(["run/global_step_84", "run/global_step_84/actor/"].map(folderName)).toEqual(
      Array(2).fill("global_step_84"),
    ));

  test.each([
    ["verl and EasyR1", [`actor/${SHARD}`, "actor/huggingface/config.json"], "actor/huggingface", "actor"],
    ["verl's supervised trainer", [SHARD, "huggingface/config.json"], "huggingface", "."],
    ["a configuration beside the shards", [`actor/${SHARD}`, "actor/config.json"], "actor", "actor"],
    [
      "shards, which win over the weights in their step",
      [`actor/${SHARD}`, "actor/huggingface/config.json", "actor/huggingface/model.safetensors"],
      "actor/huggingface",
      "actor",
    ],
    ["Megatron", ["actor/huggingface/config.json", "actor/model/huggingface/config.json"], "actor/model/huggingface"],
    ["a plain checkpoint", ["config.json", "huggingface/config.json"], "."],
    ["an adapter", ["adapter_config.json"], "."],
  ])("are found for %s", (...[, paths, model, shards]) => {
    const step = laidOut(...paths);
    for (const given of [step, ...(model.startsWith("actor") ? [join(step, "actor")] : []), join(step, model)])
      expect(withinStep(given)).toBe(join(step, model));
    expect(findShardFolder(join(step, model))).toBe(shards && join(step, shards));
  });
});

describe("one message, before any answer,", () => {
  const inPickle = (from, to) => (entries) => {
    expect(entries["a/data.pkl"].includes(from)).toBe(true);
    entries["a/data.pkl"] = Buffer.from(entries["a/data.pkl"].toString("latin1").replace(from, to), "latin1");
  };
  const overwrite = (file, at, bytes) => writeFileSync(file, readFileSync(file).fill(bytes, at));
  const sibling = (file, name) => join(file, "..", name);

  test.each([
    [
      "a missing shard",
      (file) => rmSync(file),
      /lacks 1 of its 3 FSDP shards: model_world_size_3_rank_1.pt\. .* nodes/,
    ],
    ["a truncated shard", (file) => truncateSync(file, 300_000), /rank_1.pt: it is cut off or half-written, at 300000/],
    [
      "a shard without its last byte",
      (file) => truncateSync(file, statSync(file).size - 1),
      /rank_1.pt: it is cut off/,
    ],
    ["an empty shard", (file) => truncateSync(file, 0), /rank_1.pt: it is cut off or half-written, at 0 bytes/],
    ["a shard whose end is still zeros", (file) => overwrite(file, 300_000, 0), /rank_1.pt: it is cut off/],
    [
      "a shard with a stretch that is still zeros",
      (file) => writeFileSync(file, readFileSync(file).fill(0, 300_000, 300_512)),
      /rank_1.pt is half-written or damaged, since \S+ fails its checksum/,
    ],
    [
      "a shard whose saving was interrupted",
      (file) => rezip(file, (entries) => delete entries["a/data/9"]),
      /rank_1.pt: \S+ has no values in it, as when saving is interrupted/,
    ],
    [
      "a storage that is too short",
      (file) => rezip(file, (entries) => Object.assign(entries, { "a/data/9": Buffer.alloc(2) })),
      /rank_1.pt: \S+ is longer than its storage/,
    ],
    [
      "a damaged pickle",
      (file) => writeFileSync(file, readFileSync(file).fill(1, 2000, 2001)),
      /rank_1.pt: its pickle fails its checksum/,
    ],
    [
      "a foreign name",
      (file) => rezip(file, inPickle("collections\nOrderedDict", "posix\nsystem\x1b")),
      /rank_1.pt: its pickle refers to posix.system\\x1b, which is not among .* Nothing in it was run/,
    ],
    [
      "two world sizes",
      (file) => copyFileSync(file, sibling(file, shardName(8, 0))),
      /shards of several runs, with world sizes 3 and 8/,
    ],
    [
      "one rank's file twice",
      (file) => copyFileSync(sibling(file, shardName(3, 0)), file),
      /do not add up to the whole of/,
    ],
    [
      "another model's shard",
      (file) => copyFileSync(join(small("fsdp2-even-one-storage"), shardName(3, 1)), file),
      /rank_1.pt: it has 7 tensors, and the shards before it have \d+/,
    ],
    ["a compressed shard", (file) => rezip(file, undefined, { compress: true }), /rank_1.pt: it has been compressed/],
    ["a Git LFS pointer", (file) => writeFileSync(file, "version https://git-lfs"), /only a Git LFS pointer/],
    [
      "ShardedTensors",
      (file) => copyFileSync(join(SHARD_FIXTURES, "sharded-tensor", shardName(2, 1)), file),
      /\.ShardedTensor, which FSDP saves when it has no device mesh.* merge the shards/,
    ],
    [
      "a step without its configuration",
      (file) => renameSync(sibling(file, "huggingface"), sibling(file, "elsewhere")),
      /actor has FSDP shards, but no huggingface\/config.json, which the trainer writes last/,
    ],
  ])("is given for %s", async (_, spoil, message) => {
    const step = writeToyStep(scratch());
    await spoil(join(step, "actor", shardName(3, 1)));
    const ended = await cliInProcess(["-m", step, "-j", TOY_BENCHMARK.jsonFile, "--prompt-mode", "gelato"]);
    expectRefusal(ended, message);
    // Only the bytes show a stretch of zeros, and they are read as they load.
    expect(ended.stderr).not.toMatch(/checksum/.test(message.source) ? /problems:/ : /Loading|problems:/);
  });
});
