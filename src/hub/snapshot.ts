import { statSync } from "node:fs";
import { mkdir, symlink, writeFile } from "node:fs/promises";
import { dirname, relative } from "node:path";
import { z } from "zod";
import { causeOf, GelatoError } from "../support/errors.js";
import { inside, replaceFile } from "../support/files.js";
import { type Call, jsonOf, send, withRetries } from "../support/http.js";
import type { Watcher } from "../support/watcher.js";
import { COMMIT, hubAddress, hubToken, isOffline, type Repository, RepositoryCache } from "./cache.js";
import { failureOf, RETRIES, SILENCE_MS, transferAll } from "./transfer.js";

const MOST_PAGES = 1000;
const HASH = /^([0-9a-f]{40}|[0-9a-f]{64})$/;

const revisionReply = z.object({ sha: z.string().regex(COMMIT) });
const treeReply = z.array(
  z.object({
    type: z.string(),
    path: z.string(),
    oid: z.string(),
    size: z.int().nonnegative().default(0),
    lfs: z.object({ oid: z.string() }).nullish(),
  }),
);
type Entry = z.infer<typeof treeReply>[number];

/** The folder of a repository's snapshot, with its `wanted` files. Without the Hub, the cache has to do. */
export async function fetchSnapshot(
  repository: Repository,
  wanted: (path: string) => boolean,
  watcher: Watcher,
): Promise<string> {
  const { id, revision } = repository;
  const name = revision === "main" ? id : `${id}@${revision}`;
  try {
    const cache = new RepositoryCache(repository);
    const cached = cache.find(revision);
    if (cached && isOffline()) return cached;
    if (isOffline()) {
      const fault = `${name} is neither a path here nor in the Hugging Face cache, and HF_HUB_OFFLINE is set`;
      throw new GelatoError("DOWNLOAD_FAILED", `${fault}. Check the name, or unset it.`);
    }
    const remote = new Remote(repository, cached ? 0 : RETRIES, watcher);
    const listing = await remote.list().catch((error) => {
      if (!cached || watcher.signal?.aborted) throw error;
      watcher.notify(`Using the cached ${name}, since the Hub does not give it: ${causeOf(error)}`);
    });
    if (!listing) return cached as string;

    const { commit, entries } = listing;
    const files = entries.filter(({ type, path }) => type === "file" && wanted(path));
    await fillSnapshot(cache, remote, commit, files, watcher);
    // Last, so that an update that is cut off leaves the older snapshot in use.
    if (revision !== commit && cached !== cache.snapshot(commit))
      await replaceFile(cache.ref(revision), (draft) => writeFile(draft, commit));
    return cache.snapshot(commit);
  } catch (error) {
    watcher.signal?.throwIfAborted();
    throw error instanceof GelatoError ? error : failureOf(`${name}, which is not a path here either`, error);
  }
}

async function fillSnapshot(
  cache: RepositoryCache,
  remote: Remote,
  commit: string,
  files: readonly Entry[],
  watcher: Watcher,
): Promise<void> {
  const missing = files.flatMap(({ path: name, oid, lfs, size }) => {
    const link = inside(cache.snapshot(commit), name);
    if (statSync(link, { throwIfNoEntry: false })?.size === size) return [];
    const hash = lfs?.oid ?? oid;
    if (!HASH.test(hash)) throw new Error(`the Hub gives no hash for ${name}; if it is gated, set HF_TOKEN`);
    return { name, link, url: remote.fileAddress(commit, name), expected: { size, hash }, ...cache.blob(hash) };
  });
  const blobs = new Map(missing.map((transfer) => [transfer.path, transfer]));
  await transferAll(remote.repository.id, [...blobs.values()], remote.call.bearer, watcher);
  await mkdir(cache.snapshot(commit), { recursive: true });
  for (const { link, path } of missing)
    await replaceFile(link, (draft) => symlink(relative(dirname(link), path), draft));
}

/** A repository as the Hub's API shows it. */
class Remote {
  readonly call: Call;
  private readonly address = hubAddress();

  constructor(
    readonly repository: Repository,
    private readonly retries: number,
    private readonly watcher: Watcher,
  ) {
    const token = hubToken();
    const bearer = token ? { token, origin: new URL(this.address).origin } : undefined;
    this.call = { bearer, signal: watcher.signal, timeoutMs: retries > 0 ? SILENCE_MS : SILENCE_MS / 6 };
  }

  async list(): Promise<{ commit: string; entries: Entry[] }> {
    const { kind, id, revision } = this.repository;
    const api = `${this.address}/api/${kind}s/${id}`;
    const commit = (await this.get(`${api}/revision/${encodeURIComponent(revision)}`, revisionReply)).value.sha;
    const pages: Entry[][] = [];
    for (let url: string | undefined = `${api}/tree/${commit}?recursive=true`; url; ) {
      if (pages.length === MOST_PAGES) throw new Error(`its listing has over ${MOST_PAGES} pages`);
      const page: { value: Entry[]; next?: string } = await this.get(url, treeReply);
      pages.push(page.value);
      url = page.next;
    }
    return { commit, entries: pages.flat() };
  }

  fileAddress(commit: string, path: string): string {
    const { kind, id } = this.repository;
    const escaped = path.split("/").map(encodeURIComponent).join("/");
    return `${this.address}/${kind === "dataset" ? "datasets/" : ""}${id}/resolve/${commit}/${escaped}`;
  }

  private get<T>(url: string, schema: z.ZodType<T>): Promise<{ value: T; next?: string }> {
    const attempt = async (): Promise<{ value: T; next?: string }> => {
      const reply = await send(url, this.call);
      const { data } = schema.safeParse(await jsonOf(reply));
      if (!data) throw new Error(`${new URL(url).origin} does not answer as the Hub does; check HF_ENDPOINT`);
      const next = /<([^>]+)>;\s*rel="?next/.exec(String(reply.headers.link))?.[1];
      return { value: data, next: next && new URL(next, url).href };
    };
    return withRetries(attempt, {
      retries: this.retries,
      signal: this.watcher.signal,
      onRetry: (cause, ms) => ms > 5000 && this.watcher.notify(`Waiting ${Math.round(ms / 1000)} s after ${cause}`),
    });
  }
}
