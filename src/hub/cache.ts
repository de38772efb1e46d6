/** We share the cache of Python's huggingface_hub, and its environment variables. */
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { userCaches } from "../support/disk/cache.js";
import { inside } from "../support/disk/files.js";

export interface Repository {
  kind: "model" | "dataset";
  id: string;
  revision: string;
}

const HUB_NAME = /^(\w[\w.-]*\/\w[\w.-]*)(?:@(.+))?$/;
export const COMMIT = /^[0-9a-f]{40}$/;

/** Reads `owner/name` or `owner/name@revision`. Undefined for a path that exists, or that cannot be an id. */
export function parseRepository(kind: Repository["kind"], name: string, revision = "main"): Repository | undefined {
  const [, id, own] = HUB_NAME.exec(name) ?? [];
  if (!id || existsSync(name) || /\.(jsonl?|[ct]sv|parquet)$/i.test(id)) return undefined;
  return { kind, id, revision: own ?? revision };
}

function variable(name: string): string | undefined {
  return process.env[name]?.replace(/^~(?=\/|$)/, homedir()) || undefined;
}

function hubHome(): string {
  return variable("HF_HOME") ?? join(userCaches(), "huggingface");
}

export function hubAddress(): string {
  return (variable("HF_ENDPOINT") ?? "https://huggingface.co").replace(/\/+$/, "");
}

/** Returns the name of the variable that forbids downloads, if one does. The first that is set decides. */
export function offlineVariable(): string | undefined {
  const name = ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"].find(variable);
  return name && /^(1|true|yes|on)$/i.test(variable(name) ?? "") ? name : undefined;
}

/** The token is in HF_TOKEN, or where `hf auth login` left it. */
export function hubToken(): string | undefined {
  const file = variable("HF_TOKEN_PATH") ?? join(hubHome(), "token");
  const given = variable("HF_TOKEN") ?? variable("HUGGING_FACE_HUB_TOKEN");
  return (given ?? (existsSync(file) ? readFileSync(file, "utf8") : "")).trim() || undefined;
}

export class RepositoryCache {
  private readonly folder: string;
  private readonly locks: string;

  constructor({ kind, id }: Repository) {
    const root = variable("HF_HUB_CACHE") ?? variable("HUGGINGFACE_HUB_CACHE") ?? join(hubHome(), "hub");
    const name = `${kind}s--${id.replace("/", "--")}`;
    this.folder = join(root, name);
    this.locks = join(root, ".locks", name);
  }

  blob(hash: string): { path: string; lockPath: string } {
    return { path: join(this.folder, "blobs", hash), lockPath: join(this.locks, `${hash}.lock`) };
  }

  ref(revision: string): string {
    return inside(join(this.folder, "refs"), revision);
  }

  snapshot(commit: string): string {
    return inside(join(this.folder, "snapshots"), commit);
  }

  /** Returns the snapshot that `revision` last meant, if it is here. */
  find(revision: string): string | undefined {
    const ref = this.ref(revision);
    const folder = this.snapshot(existsSync(ref) ? readFileSync(ref, "utf8").trim() : revision);
    return existsSync(folder) ? folder : undefined;
  }
}
