// For each limit, the flags of a run that goes over it and what the refusal says. The benchmark times the same cases.
import { cpSync, mkdirSync, mkdtempSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { crc32 } from "node:zlib";
import { ZipFile } from "yazl";
import { shardName, writeToyStep, zipOf } from "./shards.js";

const MIB = 2 ** 20;
const MODEL = resolve("toy/checkpoints/qwen3-moe");
const SCREEN = resolve("toy/benchmark/images/screen-00.png");
const ROW = { image_path: SCREEN, instruction: "Click", bbox_xyxy: [1, 2, 3, 4] };

export function oversizedCases(scratch) {
  const file = (name, content, length, folder = mkdtempSync(join(scratch, "case-"))) => {
    writeFileSync(join(folder, name), content);
    if (length) truncateSync(join(folder, name), length);
    return join(folder, name);
  };
  const run = (rows = [ROW], model = MODEL) => [
    "-m",
    model,
    "-j",
    typeof rows === "string" ? rows : file("a.json", JSON.stringify(rows)),
  ];
  const withImage = (...content) => run([{ ...ROW, image_path: file("a.png", ...content) }]);
  const withShard = (name, content, length) => {
    const folder = mkdtempSync(join(scratch, "model-"));
    cpSync(MODEL, folder, { recursive: true });
    file(name, content, length, folder);
    return run([ROW], folder);
  };
  const withArchive = async (change) => {
    const folder = join(mkdtempSync(join(scratch, "case-")), "benchmark");
    mkdirSync(folder);
    const zip = new ZipFile();
    for (let index = 10; index < 30; index += 1) zip.addBuffer(Buffer.alloc(100), `up/${index}.png`);
    zip.end();
    file("images.zip", change(Buffer.concat(await zip.outputStream.toArray())), 0, folder);
    return run(file("a.json", JSON.stringify([{ ...ROW, image_path: "10.png" }]), 0, folder));
  };
  const claimingGigabytes = (zip) => {
    for (let at = 0; zip.includes("PK\x01\x02", at); at += 30) {
      at = zip.indexOf("PK\x01\x02", at);
      zip.writeUInt32LE(4e9, at + 24);
    }
    return zip;
  };
  const vastPng = () => {
    const png = readFileSync(SCREEN);
    for (const at of [16, 20]) png.writeUInt32BE(30_000, at);
    png.writeUInt32BE(crc32(png.subarray(12, 29)), 29);
    return png;
  };
  const header = Buffer.from(new BigUint64Array([99_000_000n]).buffer);
  return {
    "image pixels": [() => withImage(vastPng()), /30000x30000 it is over the limit of 178956970 pixels/],
    "image file": [() => withImage(readFileSync(SCREEN), 3000 * MIB), /a.png: it is over the limit of 256.0 MiB/],
    "annotations from a device": [() => run("/dev/zero"), /over the limit of 256.0 MiB/],
    workbook: [() => ["score", file("a.xlsx", "PK\x03\x04", 3000 * MIB)], /over the limit of 500.0 MiB/],
    "prompt file": [() => [...run(), "--prompt-file", file("a.txt", "", 2 * MIB)], /over the limit of 1.0 MiB/],
    nesting: [() => run(file("a.json", "[".repeat(50 * MIB))), /nested beyond the limit of 64 levels/],
    instruction: [
      () => run([{ ...ROW, instruction: "a".repeat(20 * MIB) }]),
      /row 1: the instruction is over the limit/,
    ],
    "safetensors header": [
      () => withShard("model.safetensors", header, 200 * MIB),
      /header is over the limit of 16.0 MiB/,
    ],
    "an FSDP shard's pickle": [
      async () => {
        const step = writeToyStep(mkdtempSync(join(scratch, "step-")));
        file(`actor/${shardName(3, 0)}`, await zipOf({ "a/data.pkl": Buffer.alloc(65 * MIB) }), 0, step);
        return run([ROW], step);
      },
      /its pickle is over the limit of 64.0 MiB/,
    ],
    "archive size": [() => withArchive(claimingGigabytes), /images.zip: it is over the limit of 64.0 GiB/],
    "path in an archive": [
      () => withArchive((zip) => Buffer.from(zip.toString("latin1").replaceAll("up/", "../"), "latin1")),
      /invalid relative path: \.\.\/10.png/,
    ],
    "path in a shard index": [
      () => withShard("model.safetensors.index.json", '{"weight_map": {"a": "../a.safetensors"}}'),
      /leaves its folder/,
    ],
  };
}
