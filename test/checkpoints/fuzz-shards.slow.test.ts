import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readArchive } from "../../src/engine/checkpoint/fsdp/archive.js";
import { listShardedTensors } from "../../src/engine/checkpoint/fsdp/shards.js";
import { readStateDict } from "../../src/engine/checkpoint/fsdp/state-dict.js";
import { byteLength } from "../../src/engine/checkpoint/stored-tensor.js";
import { scratchCopy } from "../helpers/files";
import { seeded } from "../programs/random.js";
import { SHARD_FIXTURES, shardName } from "../programs/shards.js";

const ROUNDS = Number(process.env.GELATO_FUZZ_ROUNDS ?? 3000);
const random = seeded(Number(process.env.GELATO_SEED ?? 6));
const below = (count) => Math.floor(random() * count);
const SMALL = join(SHARD_FIXTURES, "small");

/** One to three changes, all from `from` on: a byte, a run of 0xff, a cut, or a stretch of the file in another place. */
function mutated(original, from = 0) {
  let bytes = Buffer.from(original);
  for (let changes = 1 + below(3); changes > 0 && bytes.length > from; changes--) {
    const [at, source, length] = [from + below(bytes.length - from), below(bytes.length), 1 + below(24)];
    const kind = below(8);
    if (kind < 3) bytes[at] = below(256);
    else if (kind < 5) bytes[at] += 1;
    else if (kind === 5) bytes.fill(0xff, at, Math.min(bytes.length, at + 1 + below(8)));
    else {
      const put = bytes.subarray(source, kind === 6 ? source : source + length);
      bytes = Buffer.concat([bytes.subarray(0, at), put, bytes.subarray(at + length)]);
    }
  }
  return bytes;
}

test("a damaged pickle is refused in our own words, or points only into its storages", async () => {
  const archives = await Promise.all(
    readdirSync(SMALL).map((name) => readArchive(join(SMALL, name, readdirSync(join(SMALL, name))[0]))),
  );
  const [messages, strays] = [new Set(), []];
  let accepted = 0;
  for (let round = 0; round < 10 * ROUNDS; round++) {
    const { pickle, storages } = archives[round % archives.length];
    const isWithin = (tensor) =>
      [...storages.values()].some(
        ({ offset, length }) => tensor.offset >= offset && tensor.offset + byteLength(tensor) <= offset + length,
      );
    try {
      const tensors = [...readStateDict({ pickle: mutated(pickle), storages }).values()];
      strays.push(...tensors.filter((tensor) => byteLength(tensor) !== 0 && !isWithin(tensor)));
      accepted += 1;
    } catch (error) {
      if (error.name !== "Error") strays.push(error);
      messages.add(error.message.replace(/refers to .*|^\S*\.\S* |0x\w+|\d+/gs, ""));
    }
  }
  expect(strays).toEqual([]);
  expect(accepted).toBeGreaterThan(ROUNDS / 10);
  expect(messages.size).toBeGreaterThan(7);
}, 3_600_000);

test("a damaged zip file is refused as a bad checkpoint, or points only into itself", async () => {
  const folder = scratchCopy(join(SMALL, "torch-2.8-fsdp1-plain"));
  const file = join(folder, shardName(1, 0));
  const original = readFileSync(file);
  let accepted = 0;
  for (let round = 0; round < ROUNDS; round++) {
    const bytes = mutated(original, round % 4 === 0 ? 0 : original.indexOf("PK\x01\x02"));
    writeFileSync(file, bytes);
    const tensors = await listShardedTensors(folder).catch((error) => {
      expect(error).toMatchObject({ code: "INVALID_CHECKPOINT", message: expect.stringContaining(folder) });
      return [];
    });
    for (const { dtype, pieces } of tensors)
      for (const { offset, shape } of pieces) expect(offset + byteLength({ dtype, shape })).toBeLessThan(bytes.length);
    accepted += Math.sign(tensors.length);
  }
  expect(accepted).toBeGreaterThan(ROUNDS / 20);
  expect(accepted).toBeLessThan(ROUNDS * 0.9);
}, 3_600_000);
