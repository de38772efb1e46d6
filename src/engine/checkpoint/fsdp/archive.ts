/** torch.save writes a zip file with `NAME/data.pkl`, and each storage uncompressed in `NAME/data/KEY`. */
import type { FileHandle } from "node:fs/promises";
import { crc32 } from "node:zlib";
import { type Entry, fromRandomAccessReaderPromise, RandomAccessReader, type ZipFile } from "yauzl";
import { withFile } from "../../../support/disk/files.js";
import { LIMITS } from "../../../support/limits.js";
import { formatBytes, MIB } from "../../../support/units.js";

export interface StorageRange {
  offset: number;
  length: number;
  /** torch can be told to leave it out. */
  crc32?: number;
}

export interface TorchArchive {
  pickle: Buffer;
  storages: Map<string, StorageRange>;
}

const LOCAL_HEADER_BYTES = 30;
const HAS_DESCRIPTOR = 8;
const DESCRIPTOR_BYTES = [16, 24];
const ALIGNMENT = 64;
// An entry has room for the padding, the padding's own header, and ZIP64's sizes.
const MOST_EXTRA_BYTES = ALIGNMENT + 4 + 28;

const pastEnd = (): Error => new Error("its zip directory points past its end");

async function readAt(handle: FileHandle, offset: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await handle.read(Buffer.allocUnsafe(length), 0, length, offset);
  return buffer.subarray(0, bytesRead);
}

/** yauzl reads the directory a few bytes at a time, and a shard has thousands of entries. */
class BufferedReader extends RandomAccessReader {
  private start = 0;
  private bytes: Buffer = Buffer.alloc(0);
  readAhead = MIB;

  constructor(private readonly handle: FileHandle) {
    super();
  }

  override read(into: Buffer, at: number, length: number, position: number, done: (error: Error | null) => void): void {
    const copy = (): void => {
      const from = position - this.start;
      const copied = this.bytes.copy(into, at, from, from + length);
      done(copied < length ? pastEnd() : null);
    };
    if (position >= this.start && position + length <= this.start + this.bytes.length) copy();
    else if (!Number.isSafeInteger(position)) done(pastEnd());
    else {
      readAt(this.handle, position, Math.max(length, this.readAhead)).then((bytes) => {
        [this.start, this.bytes] = [position, bytes];
        copy();
      }, done);
    }
  }
}

/**
 * torch aligns an entry's data, and only a descriptor parts it from the next entry. So the directory tells where it
 * begins, which spares a read of each entry's own header: tens of thousands of seeks on a network file system.
 */
function alignedStart(entry: Entry, next: Entry | undefined): number | undefined {
  if (!next || !(entry.generalPurposeBitFlag & HAS_DESCRIPTOR)) return undefined;
  const earliest = entry.relativeOffsetOfLocalHeader + LOCAL_HEADER_BYTES + entry.fileNameLength;
  const starts = DESCRIPTOR_BYTES.map((bytes) => next.relativeOffsetOfLocalHeader - bytes - entry.uncompressedSize);
  return starts.find((start) => start % ALIGNMENT === 0 && start >= earliest && start <= earliest + MOST_EXTRA_BYTES);
}

async function readDataStart(zip: ZipFile, entry: Entry): Promise<number> {
  return (await zip.readLocalFileHeaderPromise(entry, { minimal: true })).fileDataStart;
}

async function locateStorages(zip: ZipFile, entries: Entry[], prefix: string): Promise<Map<string, StorageRange>> {
  const stored = entries
    .map((entry, index) => ({ entry, start: alignedStart(entry, entries[index + 1]) }))
    .filter(({ entry }) => entry.fileName.startsWith(prefix) && entry.uncompressedSize > 0);
  const asTorchWrites = stored.every(({ start }) => start !== undefined);
  const storages = new Map<string, StorageRange>();
  for (const { entry, start } of stored) {
    const offset = asTorchWrites ? (start as number) : await readDataStart(zip, entry);
    if (offset + entry.uncompressedSize > zip.fileSize) throw pastEnd();
    storages.set(entry.fileName.slice(prefix.length), {
      offset,
      length: entry.uncompressedSize,
      crc32: entry.crc32 || undefined,
    });
  }
  return storages;
}

async function openZip(reader: BufferedReader, handle: FileHandle): Promise<ZipFile> {
  const { size } = await handle.stat();
  const magic = (await readAt(handle, 0, 8)).toString("latin1");
  if (magic === "version ") throw new Error("it is only a Git LFS pointer");
  if (!"PK\x03\x04".startsWith(magic.slice(0, 4))) throw new Error("it is not a zip file, as torch.save writes");
  return fromRandomAccessReaderPromise(reader, size, { autoClose: false }).catch((cause) => {
    throw cause.errno ? cause : new Error(`it is cut off or half-written, at ${size} bytes`, { cause });
  });
}

/** Reads the directory and the pickle, and no weight. */
export function readArchive(file: string): Promise<TorchArchive> {
  return withFile(file, async (handle) => {
    const reader = new BufferedReader(handle);
    const zip = await openZip(reader, handle);
    if (zip.entryCount > LIMITS.archiveEntries)
      throw new Error(`it is over the limit of ${LIMITS.archiveEntries} entries`);
    const entries: Entry[] = [];
    for await (const entry of zip.eachEntry()) entries.push(entry);
    reader.readAhead = 0;
    if (entries.some((entry) => entry.compressionMethod !== 0 || entry.isEncrypted()))
      throw new Error("it has been compressed, which torch.save never does");

    const entry = entries.find(({ fileName }) => /^[^/]+\/data\.pkl$/.test(fileName));
    if (!entry) throw new Error("it has no data.pkl");
    if (entry.uncompressedSize > LIMITS.pickleBytes)
      throw new Error(`its pickle is over the limit of ${formatBytes(LIMITS.pickleBytes)}`);
    const pickle = await readAt(handle, await readDataStart(zip, entry), entry.uncompressedSize);
    if (entry.crc32 !== 0 && entry.crc32 !== crc32(pickle)) throw new Error("its pickle fails its checksum");
    return { pickle, storages: await locateStorages(zip, entries, entry.fileName.replace(/\.pkl$/, "/")) };
  });
}
