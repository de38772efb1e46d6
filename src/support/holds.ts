/** A value lasts for as long as anyone holds its key. */
export class RefCountedMap<Value> {
  private readonly entries = new Map<string, { holders: number; value?: Value }>();

  constructor(private readonly onDrop?: (key: string, value: Value) => void) {}

  /** Returns the function that lets go, to be called once. */
  hold(key: string): () => void {
    const entry = this.entries.get(key) ?? { holders: 0 };
    this.entries.set(key, entry);
    entry.holders += 1;
    return () => {
      entry.holders -= 1;
      if (entry.holders > 0) return;
      this.entries.delete(key);
      if (entry.value !== undefined) this.onDrop?.(key, entry.value);
    };
  }

  isHeld(key: string): boolean {
    return this.entries.has(key);
  }

  get(key: string): Value | undefined {
    return this.entries.get(key)?.value;
  }

  /** Does nothing unless the key is held. */
  set(key: string, value: Value): void {
    const entry = this.entries.get(key);
    if (entry) entry.value = value;
  }
}
