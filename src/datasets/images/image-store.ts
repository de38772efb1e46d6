import { readFile, writeFile } from "node:fs/promises";
import { normalize } from "node:path";
import type { ImageSource } from "../../images/decode.js";
import { inside, leavesFolder, sha256 } from "../../support/disk/files.js";
import { writeWhole } from "../../support/disk/write.js";
import { writeError } from "../../support/errors.js";
import { IdMap } from "../../support/id-map.js";

export interface StoredImage {
  /** The name that logs show. */
  name: string;
  /** A key by content, which holds across benchmarks too. */
  key: string;
  source: ImageSource;
}

/** Names the images that are embedded in one benchmark's rows. With a `folder`, it unpacks them there. */
export class ImageStore {
  /** By name, the start of the hash of the image that has it. */
  private readonly hashes = new IdMap();

  constructor(private readonly folder?: string) {}

  /** The name is `given`, unless another image has taken that. */
  async add(bytes: Uint8Array, given: string | undefined): Promise<StoredImage> {
    const hash = sha256(bytes).slice(0, 16);
    const start = Number.parseInt(hash.slice(0, 12), 16);
    // VLMEvalKit's tables hold a name in a Python list.
    const own = given?.replace(/^\[["']([^"']*)["']\]$/, "$1");
    const isUsable = own && !leavesFolder(own) && (this.hashes.get(normalize(own)) ?? start) === start;
    const name = isUsable ? own : `${hash}.png`;
    const source = this.folder === undefined ? bytes : inside(this.folder, name);
    if (isUsable || typeof source === "string") {
      if (typeof source === "string" && !this.hashes.has(normalize(name))) await unpack(source, bytes);
      this.hashes.set(normalize(name), start);
    }
    return { name, key: given ? `${hash}/${given}` : hash, source };
  }
}

/** An earlier run's file is kept only if it has these very bytes. */
async function unpack(path: string, bytes: Uint8Array): Promise<void> {
  const earlier = await readFile(path).catch(() => undefined);
  if (earlier?.equals(bytes)) return;
  // A function spares the fsync, which that comparison makes needless.
  await writeWhole(path, (temporary) => writeFile(temporary, bytes)).catch((error) => {
    throw writeError(path, error, "Set GELATO_CACHE to another folder");
  });
}
