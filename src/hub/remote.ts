import { z } from "zod";
import { type Call, fetchJson, withRetries } from "../support/http.js";
import type { Watcher } from "../support/watcher.js";
import { COMMIT, hubAddress, hubToken, type Repository } from "./cache.js";
import { waitNotices } from "./failures.js";
import { type FileServer, RETRIES, SILENCE_MS } from "./transfer.js";

const MOST_PAGES = 1000;
const PATIENT = { retries: RETRIES, timeoutMs: SILENCE_MS };
const HURRIED = { retries: 1, timeoutMs: 10_000, longestPauseMs: 2000 };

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
export type Entry = z.infer<typeof treeReply>[number];

export interface RemoteListing {
  commit: string;
  entries: Entry[];
}

/** A repository as the Hub's API shows it. */
export class Remote implements FileServer {
  readonly credentials: Call["credentials"];
  readonly limitAdvice: string;
  private readonly address = hubAddress();

  constructor(private readonly repository: Repository) {
    const token = hubToken();
    const { origin } = new URL(this.address);
    if (token) this.credentials = { origin, headers: { authorization: `Bearer ${token}` }, secrets: [token] };
    this.limitAdvice = token ? "" : " Set HF_TOKEN for a higher limit, which others at your address do not share.";
  }

  /** It is `hurried` when the cache could serve instead. */
  async list(hurried: boolean, { notify, signal }: Watcher): Promise<RemoteListing> {
    const { timeoutMs, ...patience } = hurried ? HURRIED : PATIENT;
    const policy = { ...patience, signal, onRetry: waitNotices(notify, this.limitAdvice) };
    const get = async <T>(url: URL, schema: z.ZodType<T>): Promise<{ value: T; link: string }> => {
      const call = { credentials: this.credentials, signal, timeoutMs };
      const { value, headers } = await withRetries(() => fetchJson(url, call), policy);
      const { data } = schema.safeParse(value);
      if (!data) throw new Error(`${url.origin} does not answer as the Hub does; check HF_ENDPOINT`);
      return { value: data, link: String(headers.link) };
    };

    const { kind, id, revision } = this.repository;
    const api = `${this.address}/api/${kind}s/${id}`;
    const commit = (await get(new URL(`${api}/revision/${encodeURIComponent(revision)}`), revisionReply)).value.sha;
    const url = new URL(`${api}/tree/${commit}?recursive=true`);
    for (const pages: Entry[][] = []; pages.length < MOST_PAGES; ) {
      const { value, link } = await get(url, treeReply);
      pages.push(value);
      const next = /<([^>]+)>;\s*rel="?next/.exec(link)?.[1];
      if (!next) return { commit, entries: pages.flat() };
      url.search = new URL(next, url).search; // a mirror may pass on a link that names the main host
    }
    throw new Error(`its listing has over ${MOST_PAGES} pages`);
  }

  fileAddress(commit: string, path: string): string {
    const { kind, id } = this.repository;
    const escaped = path.split("/").map(encodeURIComponent).join("/");
    return `${this.address}/${kind === "dataset" ? "datasets/" : ""}${id}/resolve/${commit}/${escaped}`;
  }
}
