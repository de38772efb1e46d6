import { type Job, viewKey } from "./job.js";

/** This knows which prefixes a replica's cache holds, and the numbers by which its ranks know them. */
export class PrefixIndex {
  /** The outer key is a view, and the inner one the tokens before it. */
  private readonly keys = new Map<string, Map<string, number>>();
  private lastKey = 0;

  /** Tells whether the job needs no view, since every one of its questions has its prefix here. */
  covers({ view, questions }: Job): boolean {
    const heads = view.keyedByContent && this.keys.get(viewKey(view));
    return !!heads && [...questions.values()].every(({ headKey }) => heads.has(headKey));
  }

  /** Numbers a prefix that is about to run. One that should be cached and is not gets a number that will miss. */
  assignKey({ view, cached }: Job, head: readonly number[]): number | undefined {
    if (!view.keyedByContent) return undefined;
    const heads = this.keys.get(viewKey(view)) ?? new Map<string, number>();
    if (cached) return heads.get(head.join()) ?? ++this.lastKey;
    this.keys.set(viewKey(view), heads.set(head.join(), ++this.lastKey));
    return this.lastKey;
  }

  /** Forgets those that the ranks have evicted. */
  retain(present: readonly number[]): void {
    for (const [view, heads] of this.keys) {
      for (const [head, key] of heads) if (!present.includes(key)) heads.delete(head);
      if (heads.size === 0) this.keys.delete(view);
    }
  }
}
