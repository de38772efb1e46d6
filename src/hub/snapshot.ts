import { readdirSync, statSync } from "node:fs";
import { mkdir, symlink } from "node:fs/promises";
import { dirname, relative } from "node:path";
import { inside } from "../support/disk/files.js";
import { writeWhole } from "../support/disk/write.js";
import { describeError, GelatoError, systemCode } from "../support/errors.js";
import { finding } from "../support/findings.js";
import type { Watcher } from "../support/watcher.js";
import { offlineVariable, type Repository, RepositoryCache } from "./cache.js";
import { downloadError } from "./failures.js";
import { Remote, type RemoteListing } from "./remote.js";
import { transferAll } from "./transfer.js";

const HASH = /^([0-9a-f]{40}|[0-9a-f]{64})$/;

export interface FileSet {
  includes(path: string): boolean;
  /** Tells whether a cached snapshot with these files has the set, as far as one can tell without the Hub. */
  isAmong(paths: readonly string[]): boolean;
}

function filesIn(folder: string | undefined): string[] {
  return folder ? readdirSync(folder, { recursive: true, encoding: "utf8" }) : [];
}

function isWhole(link: string, size: number): boolean {
  return statSync(link, { throwIfNoEntry: false })?.size === size;
}

/** The link is made in place, since another node would see a temporary file. Only a damaged file needs one. */
async function linkBlob(link: string, blob: string, size: number): Promise<void> {
  const make = (path: string): Promise<void> => symlink(relative(dirname(link), blob), path);
  await mkdir(dirname(link), { recursive: true });
  await make(link).catch(async (error) => {
    if (systemCode(error) !== "EEXIST") throw error;
    if (!isWhole(link, size)) await writeWhole(link, make);
  });
}

/** A snapshot is one commit, however often files are fetched from it. Without the Hub, the cache has to do. */
export class Snapshot {
  private readonly name: string;
  private readonly cache: RepositoryCache;
  private client?: Remote;
  private listing?: Promise<RemoteListing>;
  /** The first snapshot that the cache had stays the one in use, even if another process moves the ref. */
  private cached?: string;
  private hasSaidCached = false;

  /** `whole` is all that a run needs. */
  constructor(
    private readonly repository: Repository,
    private readonly whole: FileSet,
  ) {
    const { id, revision } = repository;
    this.name = revision === "main" ? id : `${id}@${revision}`;
    this.cache = new RepositoryCache(repository);
  }

  /** Gives its folder, which has the `wanted` files. */
  fetch(wanted: FileSet, watcher: Watcher): Promise<string> {
    return this.explainFailure(watcher, async () => {
      const found = await this.find(wanted, watcher);
      if (typeof found === "string") return found;
      await this.fill(found, wanted, watcher);
      // The ref moves last, so that an update that is cut off leaves the older snapshot in use.
      await this.moveRef(found.commit, wanted);
      return this.cache.snapshot(found.commit);
    });
  }

  /** Lists the Hub's files, or without the Hub those in the cache. None is downloaded. */
  async list(watcher: Watcher): Promise<{ paths: string[]; isCached: boolean }> {
    const found = await this.explainFailure(watcher, () => this.find(this.whole, watcher));
    const isCached = typeof found === "string";
    const paths = isCached ? filesIn(found) : found.entries.flatMap(({ type, path }) => (type === "file" ? path : []));
    return { paths: paths.sort(), isCached };
  }

  /** Gives the Hub's listing, or else the folder of a cached snapshot that has the `wanted` files. */
  private async find(wanted: FileSet, watcher: Watcher): Promise<RemoteListing | string> {
    const offline = offlineVariable();
    this.cached ??= this.cache.find(this.repository.revision);
    const { cached, name } = this;
    const files = filesIn(cached);
    if (offline) {
      if (cached && wanted.isAmong(files)) return cached;
      throw new GelatoError(
        "DOWNLOAD_FAILED",
        cached
          ? `Only part of ${name} is in the Hugging Face cache, and ${offline} is set. Unset it to fetch the rest.`
          : `${name} is neither a path here nor in the Hugging Face cache, and ${offline} is set. ` +
              "Check the name, or unset it.",
      );
    }
    this.listing ??= this.remote.list(this.whole.isAmong(files), watcher);
    return this.listing.catch((failure) => {
      if (watcher.signal?.aborted || !cached || !wanted.isAmong(files)) throw failure;
      const message = `Using the cached ${name}, since the Hub does not give it: ${describeError(failure)}.`;
      if (!this.hasSaidCached) watcher.notify(finding("fallback", message, "The Hub may have a later revision."));
      this.hasSaidCached = true;
      return cached;
    });
  }

  /** It is made on first use, so that an offline run reads no token. */
  private get remote(): Remote {
    this.client ??= new Remote(this.repository);
    return this.client;
  }

  private explainFailure<T>({ signal }: Watcher, work: () => Promise<T>): Promise<T> {
    return work().catch((error) => {
      signal?.throwIfAborted();
      if (error instanceof GelatoError) throw error;
      throw downloadError(`${this.name}, which is not a path here either`, error, this.client?.limitAdvice ?? "");
    });
  }

  private async fill({ commit, entries }: RemoteListing, wanted: FileSet, watcher: Watcher): Promise<void> {
    const { cache, remote } = this;
    const files = entries.filter(({ type, path }) => type === "file" && wanted.includes(path));
    const missing = files.flatMap(({ path: name, oid, lfs, size }) => {
      const link = inside(cache.snapshot(commit), name);
      if (isWhole(link, size)) return [];
      const hash = lfs?.oid ?? oid;
      if (!HASH.test(hash)) throw new Error(`the Hub gives no hash for ${name}; if it is gated, set HF_TOKEN`);
      return { name, link, url: remote.fileAddress(commit, name), expected: { size, hash }, ...cache.blob(hash) };
    });
    const blobs = new Map(missing.map((transfer) => [transfer.path, transfer]));
    await transferAll(this.repository.id, [...blobs.values()], remote, watcher);
    await mkdir(cache.snapshot(commit), { recursive: true });
    for (const { link, path, expected } of missing) await linkBlob(link, path, expected.size);
  }

  /** The ref is how any program finds the snapshot offline, so a part of the new one may hide no file of the old. */
  private async moveRef(commit: string, fetched: FileSet): Promise<void> {
    const { revision } = this.repository;
    const [older, newer] = [this.cache.find(revision), this.cache.snapshot(commit)];
    if (revision === commit || older === newer) return;
    const present = new Set(filesIn(newer));
    if (fetched === this.whole || filesIn(older).every((path) => present.has(path)))
      await writeWhole(this.cache.ref(revision), commit);
  }
}
