/** The images of the calls that are under way, each read once and known by its content. */
import { EventEmitter, once } from "node:events";
import { readFile, stat } from "node:fs/promises";
import { resolve } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import pLimit from "p-limit";
import { type ImageSource, measureImage, unreadable } from "../../images/decode.js";
import type { PlannedScreenshot } from "../../methods/passes.js";
import { overLimit, sha256OffThread } from "../../support/disk/files.js";
import { GelatoError } from "../../support/errors.js";
import { RefCountedMap } from "../../support/holds.js";
import { LIMITS } from "../../support/limits.js";
import { untilAborted } from "../../support/stopping.js";
import { MIB } from "../../support/units.js";

/** No further file is read while this much is held. It is some dozens of 4K screenshots. */
const READ_AHEAD_BYTES = 256 * MIB;
const READS_AT_ONCE = 4;

/** `imageKey` is the hash of the very bytes in `image`. */
type HeldImage = Pick<PlannedScreenshot, "image" | "imageKey" | "size">;

/** Calls on one image share one load of it, and so reach the engine together. */
interface Load {
  callers: number;
  /** This is a copy of the caller's bytes, unless the caller gave a path. */
  copy?: Uint8Array;
  held: Promise<HeldImage & { release(): void }>;
}

export class HeldImages {
  private readonly joinable = new Map<ImageSource, Load>();
  private readonly reading = pLimit(READS_AT_ONCE);
  private readonly freed = new EventEmitter();
  private readonly contents = new RefCountedMap<{ image: Uint8Array; bytesRead: number }>((_, { bytesRead }) => {
    this.bytesRead -= bytesRead;
    this.freed.emit("freed");
  });
  private bytesRead = 0;

  constructor(
    /** Once it has an ending, nothing more is read. */
    private readonly engine: { ending: GelatoError | undefined },
    private readonly readAheadBytes = READ_AHEAD_BYTES,
  ) {}

  /** Holds the image until `work` has ended. Bytes are copied before this returns. */
  async use<T>(given: ImageSource, signal: AbortSignal | undefined, work: (held: HeldImage) => Promise<T>): Promise<T> {
    // The working folder may change while the call waits.
    const source = typeof given === "string" ? resolve(given) : given;
    const load = this.joinLoad(source);
    load.callers += 1;
    try {
      const { image, imageKey, size } = await untilAborted(signal, load.held);
      return await work({ image, imageKey, size });
    } catch (error) {
      throw typeof source === "string" ? addPath(source, error) : error;
    } finally {
      load.callers -= 1;
      // A load that failed holds nothing, and its callers have been told.
      if (load.callers === 0) load.held.then(({ release }) => release()).catch(() => {});
    }
  }

  private joinLoad(source: ImageSource): Load {
    const known = this.joinable.get(source);
    if (known?.callers && (!known.copy || Buffer.compare(known.copy, source as Uint8Array) === 0)) return known;
    const closeToJoiners = (): void => {
      if (this.joinable.get(source) === load) this.joinable.delete(source);
    };
    const read = async (path: string): Load["held"] => {
      while (this.bytesRead >= this.readAheadBytes) await once(this.freed, "freed");
      // This comes before the read, or a call that follows a rewrite could join a load of the old content.
      closeToJoiners();
      if (this.engine.ending) throw this.engine.ending;
      if (load.callers === 0) throw new GelatoError("ABORTED", "It was stopped.");
      const bytes = await readImageFile(path);
      return this.hold(bytes, bytes.length);
    };
    // An agent may capture its next frame into the same buffer.
    const copy = typeof source === "string" ? undefined : Buffer.from(source);
    const held = copy
      ? this.hold(copy, 0).finally(closeToJoiners)
      : nextTurn().then(() => this.reading(read, source as string));
    const load: Load = { callers: 0, copy, held };
    this.joinable.set(source, load);
    return load;
  }

  private async hold(bytes: Uint8Array, bytesRead: number): Load["held"] {
    const [size, imageKey] = await Promise.all([measureImage(bytes), sha256OffThread(bytes)]);
    const release = this.contents.hold(imageKey);
    const same = this.contents.get(imageKey);
    if (!same) {
      this.contents.set(imageKey, { image: bytes, bytesRead });
      this.bytesRead += bytesRead;
    }
    return { image: same?.image ?? bytes, imageKey, size, release };
  }
}

async function readImageFile(path: string): Promise<Buffer> {
  try {
    const file = await stat(path);
    if (!file.isFile()) throw new Error(`it is ${file.isDirectory() ? "a folder" : "a pipe or a device"}, not a file`);
    if (file.size > LIMITS.imageBytes) throw overLimit(LIMITS.imageBytes);
    if (file.size === 0) throw new Error("it is empty");
    return await readFile(path);
  } catch (error) {
    throw unreadable(path, error);
  }
}

/** The decoder sees only bytes, which calls on several paths may share. */
function addPath(path: string, error: unknown): unknown {
  if (!(error instanceof GelatoError && error.code === "INVALID_IMAGE")) return error;
  const message = error.message.replace(/^(Cannot read the image )given as bytes/, (_, start) => start + path);
  return new GelatoError(error.code, message);
}
