/** Turns rows into samples, a window at a time. The first window tells how all are read. */
import { parse } from "node:path";
import { parseMapping } from "../../options/columns.js";
import { isOfficialSet, KNOWN_BENCHMARKS } from "../../scoring/benchmarks.js";
import { IdMap } from "../../support/id-map.js";
import type { BenchmarkFacts, RowWindow } from "../benchmark.js";
import { ImageFinder } from "../images/image-files.js";
import type { BadRow, Sample } from "../sample.js";
import { type Convention, nameBoxFormat } from "./boxes.js";
import type { Fields } from "./fields.js";
import { detectFormat, type Format } from "./formats.js";
import { noteRowFindings, type RowOptions, readPartialSample } from "./partial-samples.js";
import { readQuestion } from "./questions.js";
import { checkColumns, checkGroups, listFieldNames, type Records } from "./records.js";
import { noteRivalBox, noteRivalImage } from "./rivals.js";
import { RowFindings } from "./row-findings.js";
import { findConvention, type PartialSample, TargetReader } from "./targets.js";

/** What the first window tells. */
export interface RowConventions {
  format: Format;
  convention: Convention;
  facts: Omit<BenchmarkFacts, "path" | "name" | "sha256">;
}

const MOST_OFFICIAL_SAMPLES = Math.max(...KNOWN_BENCHMARKS.map(({ total }) => total));

/** A reader serves one pass, and takes each window once and in order. */
export class SampleReader {
  private readonly rowFindings = new RowFindings();
  private readonly targets = new TargetReader(this.rowFindings);
  private readonly idUses = new IdMap();
  /** How many rows each file has had. */
  private readonly counts = new Map<string, number>();
  /** The samples so far, for as long as they could be a published benchmark's. */
  private few: Pick<Sample, "imagePath" | "instruction" | "target">[] | undefined = [];
  private finder?: ImageFinder;

  /** A later pass is given the `layout` that the first has found. */
  constructor(
    private readonly options: RowOptions,
    private readonly hasSeveralFiles: boolean,
    public layout?: RowConventions,
  ) {
    if (layout?.facts.imagesDir !== undefined) this.finder = new ImageFinder(layout.facts.imagesDir);
  }

  /** Throws for a fault of the whole, which only the first window can have. */
  async read(files: readonly Records[], isLast: boolean): Promise<Omit<RowWindow, "sha256">> {
    const format = this.layout?.format ?? this.findFormat(files);
    const badRows: BadRow[] = [];
    const partials = files.flatMap((file) => this.readFields(file, format, badRows));
    await this.findImages(partials, format);
    this.layout ??= await this.findLayout(files, partials, format);
    const samples = await this.targets.read(partials, this.layout, badRows);
    if (this.few && this.few.length + samples.length > MOST_OFFICIAL_SAMPLES) this.few = undefined;
    this.few?.push(...samples.map(({ imagePath, instruction, target }) => ({ imagePath, instruction, target })));
    const isOfficial = isLast && isOfficialSet(this.few ?? []);
    // Refined OSWorld-G has an empty instruction, which nobody may mend.
    if (isOfficial) this.rowFindings.drop("empty");
    return { samples, badRows, findings: [...this.rowFindings.findings, ...this.targets.findings], isOfficial, isLast };
  }

  private findFormat(files: readonly Records[]): Format {
    if (files.length === 0) throw new Error("it holds no samples");
    const sound = files.flatMap(({ rows }) => rows).filter(({ fault }) => !fault);
    const format = detectFormat(sound, this.options);
    for (const file of files) checkColumns(file, this.hasSeveralFiles, format, this.options);
    checkGroups(files, format, this.options);
    return format;
  }

  private async findLayout(
    files: readonly Records[],
    partials: PartialSample[],
    format: Format,
  ): Promise<RowConventions> {
    const { boxFormat = "auto" } = this.options;
    const convention = await findConvention(partials, format, boxFormat);
    const facts = {
      format: format.title,
      family: format.family,
      promptColumn: format.asking.isWhole ? format.asking.column : undefined,
      fieldNames: [...new Set(files.flatMap(listFieldNames))],
      imagesDir: this.finder?.folder,
      boxFormat: nameBoxFormat(partials, convention, format),
      assumesPixels: boxFormat === "auto" && !convention.side,
    };
    return { format, convention, facts };
  }

  private readFields({ path, file, columns, rows }: Records, format: Format, badRows: BadRow[]): PartialSample[] {
    const { hasSeveralFiles, options, rowFindings } = this;
    const stem = hasSeveralFiles || format.isPublished ? parse(path).name : "row";
    // Each of VLMEvalKit's files counts its rows anew.
    const prefix = format.isVlmevalkit && hasSeveralFiles ? `${stem}-` : "";
    const before = this.counts.get(path) ?? 0;
    this.counts.set(path, before + rows.length);
    const partials: PartialSample[] = [];
    for (const [index, { row, number, fault }] of rows.entries()) {
      const place = `${path}, row ${number}`;
      const id = this.makeUnique(readId(row, prefix) ?? `${stem}-${before + index + 1}`, place);
      const origin = { id, place, row: { path, number }, file, columns };
      const question = row.strictly(() => readQuestion(row, format.asking));
      const partial = fault ? undefined : readPartialSample(row, origin, question, format, options);
      if (!partial || row.faults.length > 0) {
        badRows.push({ id, place, row: origin.row, message: fault ?? [...new Set(row.faults)].join("; ") });
        continue;
      }
      partials.push(partial);
      noteRowFindings(row, partial, question, rowFindings);
      if (!format.isPublished && !format.boxColumn) noteRivalBox(row, partial, rowFindings);
    }
    return partials;
  }

  /** The first rows that name a file tell the images' folder. */
  private async findImages(partials: readonly PartialSample[], format: Format): Promise<void> {
    const named = partials.filter(({ image }) => !image);
    if (named.length === 0) return;
    this.finder ??= new ImageFinder(await this.options.findImages(named));
    const mayHaveRivals = !format.isPublished && !parseMapping(this.options).image;
    for (const partial of named) {
      partial.image = this.finder.find(partial.imagePath);
      if (mayHaveRivals) noteRivalImage(partial, this.finder, this.rowFindings);
    }
  }

  /** The Python script ignores ids and scores every row, so a repeated id is renamed rather than refused. */
  private makeUnique(id: string, place: string): string {
    let use = (this.idUses.get(id) ?? 0) + 1;
    if (use > 1) while (this.idUses.has(`${id}#${use}`)) use += 1;
    this.idUses.set(id, use);
    if (use === 1) return id;
    const unique = `${id}#${use}`;
    this.idUses.set(unique, 1);
    const text = `the id "${id}" is repeated, and is logged as "${unique}"`;
    const remedy = "Give each row its own, or name another column with --field id=COLUMN.";
    this.rowFindings.add(place, { kind: "repeated", code: "odd-rows", text, remedy });
    return unique;
  }
}

function readId(row: Fields, prefix: string): string | undefined {
  if (row.mapping.id) return row.textAt(row.mapping.id)?.trim() || undefined;
  const numbered = row.has("id") ? undefined : row.text("index");
  return row.text("id") ?? (numbered ? prefix + numbered : undefined);
}
