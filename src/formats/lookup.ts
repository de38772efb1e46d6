/** Gives the items of a stream by their keys, in any order. It holds only those that are past and still wanted. */
export class Lookup<Item> {
  private readonly held = new Map<number, Item>();

  /** `uses` says how often each key will be asked for. */
  constructor(
    private readonly items: AsyncIterator<[key: number, item: Item]>,
    private readonly uses: Map<number, number>,
  ) {}

  async take(key: number): Promise<Item | undefined> {
    while (!this.held.has(key)) {
      const next = await this.items.next();
      if (next.done) return undefined;
      if (this.uses.has(next.value[0])) this.held.set(...next.value);
    }
    const [item, left] = [this.held.get(key), (this.uses.get(key) ?? 0) - 1];
    this.uses.set(key, left);
    if (left <= 0) this.held.delete(key);
    return item;
  }

  async close(): Promise<void> {
    await this.items.return?.();
  }
}
