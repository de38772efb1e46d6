import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { truncateSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import sharp from "sharp";
import { HeldImages } from "../../src/commands/locate/held-images.js";
import { scratch } from "../helpers/files";

const RUNNING = { ending: undefined };
/** All of one length. */
const png = (shade) =>
  sharp({ create: { width: 16, height: 8, channels: 3, background: { r: shade, g: 0, b: 0 } } })
    .png({ compressionLevel: 0 })
    .toBuffer();
const hashOf = (bytes) => createHash("sha256").update(bytes).digest("hex");
const look = (images, image, signal) => images.use(image, signal, async (held) => held);

function saved(bytes, path = join(scratch(), "screen.png")) {
  writeFileSync(path, bytes);
  utimesSync(path, 1000, 1000);
  return path;
}

test("one content has one key and one copy, under any path and as bytes", async () => {
  const [images, bytes, ended] = [new HeldImages(RUNNING), await png(1), []];
  const sources = [saved(bytes), saved(bytes), bytes, new Uint8Array(bytes)];
  const first = await images.use(sources[0], undefined, async (held) => {
    for (const source of sources) ended.push(await look(images, source));
    return held;
  });
  expect(first).toEqual({ image: bytes, imageKey: hashOf(bytes), size: { width: 16, height: 8 } });
  expect(ended.map(({ image, imageKey }) => [image === first.image, imageKey])).toEqual(
    Array(4).fill([true, first.imageKey]),
  );
});

test("a call after a rewrite sees the new content, however far the call before it has come", async () => {
  const [images, old, fresh] = [new HeldImages(RUNNING), await png(1), await png(2)];
  expect(fresh.length).toBe(old.length);
  for (let turns = 0; turns < 200; turns += 1 + (turns >> 3)) {
    const path = saved(old);
    const before = look(images, path).catch(() => undefined); // it may meet a half-written file
    for (let turn = 0; turn < turns; turn += 1) await nextTurn();
    saved(fresh, path);
    expect((await look(images, path)).imageKey).toBe(hashOf(fresh));
    const held = await before;
    if (held) expect(held.imageKey).toBe(hashOf(held.image));
  }
});

test("files are read only so far ahead, and those of aborted calls give up their room", async () => {
  const files = await Promise.all(Array.from({ length: 60 }, (_, shade) => png(shade)));
  const images = new HeldImages(RUNNING, 3 * files[0].length);
  const stop = new AbortController();
  let [held, most] = [0, 0];
  const calls = files.map((bytes, index) =>
    images.use(saved(bytes), index % 3 ? undefined : stop.signal, async () => {
      most = Math.max(most, ++held);
      await sleep(20);
      stop.abort();
      held -= 1;
    }),
  );
  const ends = await Promise.allSettled(calls);
  expect(ends.filter(({ status }, index) => index % 3 && status === "fulfilled")).toHaveLength(40);
  expect(ends[57].status).toBe("rejected");
  expect(most).toBeLessThanOrEqual(3 + 3); // the reads that were under way when the room was filled
});

test("what is no image file is refused unread, by its name", async () => {
  const [folder, huge, empty] = [scratch(), saved(""), saved("")];
  truncateSync(huge, 2 ** 33);
  execFileSync("mkfifo", [join(folder, "pipe")]);
  for (const [path, cause] of [
    [folder, "it is a folder"],
    [join(folder, "pipe"), "it is a pipe or a device"],
    ["/dev/zero", "it is a pipe or a device"],
    [huge, "it is over the limit of 256"],
    [empty, "it is empty"],
    [saved("<html>"), ""],
    [join(folder, "absent.png"), ""],
  ]) {
    const message = expect.stringContaining(`${path}: ${cause}`);
    await expect(look(new HeldImages(RUNNING), path)).rejects.toMatchObject({ code: "INVALID_IMAGE", message });
  }
});
