import { type Job, pictureKey } from "./job.js";

/** Which prefixes a replica's cache holds, and the numbers by which its ranks know them. */
export class PrefixIndex {
  /** By picture, and then by the tokens before it. */
  private readonly keys = new Map<string, Map<string, number>>();
  private lastKey = 0;

  /** Whether the job needs no picture, since every one of its questions has its prefix here. */
  covers({ picture, questions }: Job): boolean {
    const heads = picture.keyedByContent && this.keys.get(pictureKey(picture));
    return !!heads && [...questions.values()].every(({ headKey }) => heads.has(headKey));
  }

  /** For a prefix that is about to run. One that should be cached and is not gets a number that will miss. */
  keyOf({ picture, cached }: Job, head: readonly number[]): number | undefined {
    if (!picture.keyedByContent) return undefined;
    const heads = this.keys.get(pictureKey(picture)) ?? new Map<string, number>();
    if (cached) return heads.get(head.join()) ?? ++this.lastKey;
    this.keys.set(pictureKey(picture), heads.set(head.join(), ++this.lastKey));
    return this.lastKey;
  }

  /** Forgets those that the ranks have evicted. */
  retain(present: readonly number[]): void {
    for (const [picture, heads] of this.keys) {
      for (const [head, key] of heads) if (!present.includes(key)) heads.delete(head);
      if (heads.size === 0) this.keys.delete(picture);
    }
  }
}
