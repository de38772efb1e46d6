import { hash } from "node:crypto";

const [HIGH, LOW, VALUE, WIDTH] = [0, 1, 2, 3];

/**
 * This keeps numbers by id outside the JavaScript heap. With a million ids in a `Map`, every garbage collection has to
 * visit them all, and a run's time grows faster than its rows. An id is known by 96 bits of its hash.
 */
export class IdMap {
  size = 0;
  /** The table uses open addressing. A slot is free while its first number is zero. */
  private slots = new Float64Array(WIDTH * 64);
  private last?: { id: string; high: number; low: number };

  get(id: string): number | undefined {
    const { high, low } = this.hashId(id);
    const slot = this.find(high, low);
    return this.slots[slot + HIGH] ? this.slots[slot + VALUE] : undefined;
  }

  has(id: string): boolean {
    return this.get(id) !== undefined;
  }

  set(id: string, value: number): void {
    const { high, low } = this.hashId(id);
    if (this.put(high, low, value)) this.size += 1;
    if (this.size * WIDTH < 0.75 * this.slots.length) return;
    const full = this.slots;
    this.slots = new Float64Array(2 * full.length);
    for (let slot = 0; slot < full.length; slot += WIDTH)
      if (full[slot]) this.put(full[slot + HIGH] as number, full[slot + LOW] as number, full[slot + VALUE] as number);
  }

  /** An id is mostly looked up and then set. */
  private hashId(id: string): { high: number; low: number } {
    if (this.last?.id === id) return this.last;
    const digest = hash("sha1", id);
    const part = (start: number): number => Number.parseInt(digest.slice(start, start + 12), 16);
    this.last = { id, high: part(0) + 1, low: part(12) };
    return this.last;
  }

  /** Returns the key's slot, or the free one that it would take. */
  private find(high: number, low: number): number {
    const { slots } = this;
    let slot = (low % (slots.length / WIDTH)) * WIDTH;
    while (slots[slot + HIGH] && (slots[slot + HIGH] !== high || slots[slot + LOW] !== low))
      slot = (slot + WIDTH) % slots.length;
    return slot;
  }

  /** Tells whether the key is new. */
  private put(high: number, low: number, value: number): boolean {
    const slot = this.find(high, low);
    const isNew = !this.slots[slot + HIGH];
    this.slots.set([high, low, value], slot);
    return isNew;
  }
}
