import type { Tally } from "../scoring/breakdowns.js";
import { IdMap } from "../support/id-map.js";
import { MIB } from "../support/units.js";
import { Journal } from "./journal.js";
import type { SampleResult } from "./log.js";
import type { RunReader } from "./read-run.js";
import { type JournalEntry, readEntries } from "./reading/journal-lines.js";

/** A store hands out results of this many bytes whole. After that, long answers stay on disk. */
const HELD_BYTES = 32 * MIB;
/** The getters for a shorter result would take as much memory as its answers. */
const LEAST_LAZY_BYTES = 2048;
const ANSWER_FIELDS = ["response", "reasoning", "tokens", "logprobs", "passes", "answers"] as const;

interface Index {
  /** A sample's slot is its position in `starts`. */
  slots: IdMap;
  /** Each is the place of a sample's latest entry, or zero while it has none. */
  starts: number[];
  /** `enlist` puts slots in this order. Without it, they are in the order of their first entries. */
  order?: number[];
}

/** Holds the results of a run, in its journal and an index by id, so that memory does not grow with them. */
export class ResultStore {
  readonly tally: Tally = { correct: 0, total: 0 };
  private readonly indexes: Index[] = [];
  /** Only a store without a journal has these. An entry's place is its position, counted from one. */
  private readonly entries: JournalEntry[] = [];
  private appendedBytes = 0;

  constructor(readonly journal?: Journal) {}

  /** Its file has no name, and is gone once the store is closed and none of its results is in use. */
  static temporary(): ResultStore {
    return new ResultStore(Journal.temporary());
  }

  /** Copies the samples of one of our logs or journals into a temporary store. */
  static async fromRun(run: RunReader): Promise<ResultStore> {
    const store = ResultStore.temporary();
    for await (const batch of run.samples())
      for (const result of batch) store.append({ benchmark: 0, result: result as SampleResult });
    return store;
  }

  /** Indexes what the journal has already. `each` sees every entry, also one that a later entry replaces. */
  static async resume(journal: Journal, each: (entry: JournalEntry) => void): Promise<ResultStore> {
    const store = new ResultStore(journal);
    try {
      await readEntries(journal.path, (entry, start) => {
        if (!entry) return;
        each(entry);
        store.point(entry.benchmark, entry.result.id, start, entry.result);
      });
    } catch (error) {
      await journal.close();
      throw error;
    }
    return store;
  }

  /** The entry replaces any that its sample has. Gives the result in the form in which a caller may keep it. */
  append(entry: JournalEntry): SampleResult {
    const { benchmark, result } = entry;
    const { start, bytes } = this.journal?.append(entry) ?? { start: this.entries.push(entry), bytes: 0 };
    this.point(benchmark, result.id, start, result);
    this.appendedBytes += bytes;
    return this.lighten(result, start, bytes, this.appendedBytes);
  }

  has(id: string, benchmark = 0): boolean {
    return this.findStart(id, benchmark) > 0;
  }

  get(id: string, benchmark = 0): JournalEntry | undefined {
    const start = this.findStart(id, benchmark);
    return start ? this.read(start).entry : undefined;
  }

  /** The sample then counts as not run, though its line stays in the journal. */
  delete(id: string, benchmark = 0): void {
    this.point(benchmark, id, 0);
  }

  /** Gives a sample, finished or not, the next place among `results`, which then has only such samples. */
  enlist(id: string, benchmark = 0): void {
    const index = this.openIndex(benchmark);
    index.order ??= [];
    index.order.push(this.claimSlot(index, id));
  }

  /** Each pass over it reads the results anew. */
  results(benchmark = 0): Iterable<SampleResult> {
    const store = this;
    return {
      *[Symbol.iterator]() {
        for (const start of store.starts(benchmark)) yield store.read(start).entry.result;
      },
    };
  }

  /** Gives `results` as a list that a caller may keep, also after the journal is closed and removed. */
  list(benchmark = 0): SampleResult[] {
    let listedBytes = 0;
    return this.starts(benchmark).map((start) => {
      const { entry, bytes } = this.read(start);
      listedBytes += bytes;
      return this.lighten(entry.result, start, bytes, listedBytes);
    });
  }

  /** The journal is removed if the run is `complete`. */
  async close(complete = false): Promise<void> {
    await this.journal?.close(complete);
  }

  private findStart(id: string, benchmark: number): number {
    const { slots, starts } = this.openIndex(benchmark);
    return starts[slots.get(id) ?? -1] ?? 0;
  }

  private starts(benchmark: number): number[] {
    const { starts, order } = this.openIndex(benchmark);
    return (order?.map((slot) => starts[slot] ?? 0) ?? starts).filter(Boolean);
  }

  private read(start: number): { entry: JournalEntry; bytes: number } {
    return this.journal?.read(start) ?? { entry: this.entries[start - 1] as JournalEntry, bytes: 0 };
  }

  private openIndex(benchmark: number): Index {
    this.indexes[benchmark] ??= { slots: new IdMap(), starts: [] };
    return this.indexes[benchmark];
  }

  private claimSlot({ slots, starts }: Index, id: string): number {
    const slot = slots.get(id) ?? starts.push(0) - 1;
    slots.set(id, slot);
    return slot;
  }

  private point(benchmark: number, id: string, start: number, result?: SampleResult): void {
    const index = this.openIndex(benchmark);
    const slot = this.claimSlot(index, id);
    const replaced = index.starts[slot] ? this.read(index.starts[slot]).entry.result : undefined;
    this.tally.total += Number(result !== undefined) - Number(replaced !== undefined);
    this.tally.correct += Number(result?.is_correct ?? false) - Number(replaced?.is_correct ?? false);
    index.starts[slot] = start;
  }

  private lighten(result: SampleResult, start: number, bytes: number, totalBytes: number): SampleResult {
    if (bytes < LEAST_LAZY_BYTES || totalBytes <= HELD_BYTES) return result;
    this.journal?.keepReadable();
    const light = { ...result };
    for (const field of ANSWER_FIELDS) if (field in light) this.readOnUse(light, field, start);
    return light;
  }

  /** This is a method of its own, so that the getter's scope does not hold the whole result. */
  private readOnUse(result: SampleResult, field: keyof SampleResult, start: number): void {
    Object.defineProperty(result, field, {
      get: () => this.read(start).entry.result[field],
      set: (value) => Object.defineProperty(result, field, { value, writable: true }),
    });
  }
}
