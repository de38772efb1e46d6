import { type Finding, type FindingCode, finding } from "../../support/findings.js";
import { listSome, naturalOrder, printable } from "../../support/text.js";

/** A finding names fewer places than this. */
const KEPT_PLACES = 20;

/** Whether so many odd rows are a sign that the file is misread. Real benchmarks have a few. */
export function areMany(odd: number, all: number, share = 1 / 4): boolean {
  return odd >= 3 && odd > share * all;
}

export interface RowFinding {
  /** Rows of one kind make one finding, even if their `text` differs. */
  kind?: string;
  code: FindingCode;
  /** The text follows the row's place, and has no full stop. */
  text: string;
  remedy: string;
  /** Beyond this share of the rows, the file is ambiguous. */
  mostShare?: number;
}

/** What is odd about rows that could still be scored. Each kind makes one finding, however many rows have it. */
export class RowFindings {
  /** How many rows have been looked at. */
  rows = 0;
  private readonly kinds = new Map<string, { first: RowFinding; places: string[]; count: number }>();

  add(place: string, rowFinding: RowFinding): void {
    const { kind = rowFinding.text } = rowFinding;
    const known = this.kinds.get(kind);
    if (!known) this.kinds.set(kind, { first: rowFinding, places: [place], count: 1 });
    else if (++known.count <= KEPT_PLACES) known.places.push(place);
  }

  drop(kind: string): void {
    this.kinds.delete(kind);
  }

  /** They are in the order of their first rows, which does not depend on where windows end. */
  get findings(): Finding[] {
    const kinds = [...this.kinds.values()].sort((a, b) => naturalOrder(a.places[0] ?? "", b.places[0] ?? ""));
    return kinds.map(({ first: { code, text, remedy, mostShare = 1 }, count, places }) => {
      const [first = "", ...others] = places;
      const file = first.replace(/row \d+$/, "");
      const rows = others.map((place) => (place.startsWith(file) ? place.slice(file.length) : place));
      const more = rows.length > 0 ? ` (and ${count - 1} more like it: ${listSome(rows)})` : "";
      const judged = areMany(count, this.rows, mostShare) ? "ambiguous-rows" : code;
      return finding(judged, printable(`${first}: ${text}${more}.`), printable(remedy));
    });
  }
}
