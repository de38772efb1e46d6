/**
 * This finds out whether a server resizes our images again. vLLM, SGLang and llama.cpp count one prompt token for each
 * cell of a Qwen-VL's image, so under one text the count exceeds the cells by the same overhead at every size that they
 * keep.
 */
import { extent, greatest, least } from "d3-array";
import pLimit from "p-limit";
import { FAMILIES, usualImageFactor } from "../architectures/registry.js";
import { roundHalfToEven } from "../geometry/rounding.js";
import type { Size } from "../geometry/shapes.js";
import { GelatoError } from "../support/errors.js";
import { type Finding, finding, type Notify } from "../support/findings.js";
import type { SizeRange } from "./sent-sizes.js";

/**
 * Each probe has these columns and rows of cells. Three of them lie between the limits of any usual server, and none is
 * a round number of another model's tiles.
 */
const REFERENCES = [
  [17, 15],
  [13, 10],
  [9, 8],
  [23, 18],
  [35, 31],
  [43, 33],
  [59, 41],
  [71, 45],
  [79, 49],
  // The rest are for a server whose limit is below all of those.
  [4, 2],
  [7, 3],
  [8, 5],
] as const;
/** Fewer probes, or closer sizes, may have the same overhead by chance. */
const AGREEING = { probes: 3, cellsApart: 32 };
/** A server's own limits leave images of so many cells alone, even once it has scaled them. */
const MIDDLING = { fewest: 255, most: 1419 };
/** Below so many tokens a cell, a count that follows the area is no matter of rounding. */
const SHRUNK_SHARE = 0.95;

export interface ServedModel {
  factor: number;
  /** This is false if its family is a guess, so that its tokens may follow another rule. */
  isKnown: boolean;
  /** It answers in pixels of the image that it sees. */
  answersInPixels: boolean;
}

/** Counts the prompt tokens of a blank image under a fixed text, if the server tells. */
type Count = (size: Size, signal: AbortSignal) => Promise<number | undefined>;

interface Probe {
  size: Size;
  cells: number;
  tokens: number;
}

export class ResizeCheck {
  private readonly probes: Probe[] = [];
  private readonly tried = new Set<string>();
  private readonly inTurn = pLimit(1);
  /** The tokens of the probes' text and of the template, once the probes agree on them. */
  private overhead: number | undefined;
  private failure: string | undefined;
  private hasFound = false;

  constructor(
    private readonly model: ServedModel,
    private readonly count: Count,
    private readonly notify: Notify,
  ) {}

  /** Probes the server before the run. A server that keeps what it is sent costs three or four requests. */
  async start({ smallest, largest }: SizeRange, signal: AbortSignal): Promise<void> {
    const { factor } = this.model;
    if ((await this.probe(smallest, signal)) || this.failure) await this.probe(largest, signal);
    if (this.probes.length === 0) return this.giveUp(largest);
    for (const [columns, rows] of REFERENCES) {
      await this.probe({ width: columns * factor, height: rows * factor }, signal);
      this.overhead = this.overheadUnder(factor);
      if (this.overhead !== undefined) break;
    }
    if (this.overhead === undefined) return this.explain(largest);
    for (const size of [largest, smallest]) {
      const probe = this.findProbe(size);
      if (probe) this.judge(probe);
      else this.giveUp(size);
    }
  }

  /** Probes a size that planning has not seen, such as a later row's, if it is beyond those that the server has kept. */
  async cover(size: Size, signal: AbortSignal): Promise<void> {
    const cells = countCells(size, this.model.factor);
    const isOpen = (): boolean => {
      const kept = this.probes.filter((probe) => probe.tokens - probe.cells === this.overhead);
      const [fewest = 0, most = Infinity] = extent(kept, (probe) => probe.cells);
      return !this.hasFound && (cells < fewest || cells > most);
    };
    if (!isOpen()) return;
    const probe = await this.inTurn(() => (isOpen() ? this.probe(size, signal) : undefined));
    if (probe) this.judge(probe);
  }

  private async probe(size: Size, signal: AbortSignal): Promise<Probe | undefined> {
    const key = sizeText(size);
    if (!this.tried.has(key)) {
      this.tried.add(key);
      const tokens = await this.count(size, signal).catch((error) => {
        if (signal.aborted || !(error instanceof GelatoError) || error.code !== "REQUEST_FAILED") throw error;
        this.failure ??= error.message;
      });
      if (tokens) this.probes.push({ size, cells: countCells(size, this.model.factor), tokens });
    }
    return this.findProbe(size);
  }

  private findProbe(size: Size): Probe | undefined {
    return this.probes.find((probe) => sizeText(probe.size) === sizeText(size));
  }

  /** Returns the one on which enough probes agree, if the server's cells have this side. */
  private overheadUnder(factor: number): number | undefined {
    const measureOverhead = ({ size, tokens }: Probe): number => tokens - countCells(size, factor);
    return this.probes.map(measureOverhead).find((overhead) => {
      const alike = this.probes.filter((probe) => measureOverhead(probe) === overhead);
      const [fewest = 0, most = 0] = extent(alike, ({ cells }) => cells);
      return overhead >= 0 && alike.length >= AGREEING.probes && most - fewest >= AGREEING.cellsApart;
    });
  }

  private judge({ size, cells, tokens }: Probe): void {
    const seen = tokens - (this.overhead ?? 0);
    if (seen === cells) return;
    const flag = `--${seen < cells ? "max" : "min"}-pixels ${seen * this.model.factor ** 2}`;
    this.resized(size, seen, ` Or keep within its limit, with ${flag}.`);
  }

  /** Finds out why a server has kept too few sizes. */
  private explain(largest: Size): void {
    const { factor, isKnown, answersInPixels } = this.model;
    // The counts cannot tell such a server from another kind of model, so there must be another reason to doubt it.
    const isAtStake = isKnown || answersInPixels;
    const other = FAMILIES.map(usualImageFactor).find((side) => this.overheadUnder(side) !== undefined);
    const share = this.tokensPerCell();
    if (other) this.misjudged(other, largest, isAtStake);
    else if (isAtStake && share > 0 && share < SHRUNK_SHARE)
      this.resized(largest, Math.floor(share * countCells(largest, factor)));
    else if (this.failure) this.giveUp(largest);
    else this.notify(unprobed("its token counts do not follow Qwen-VL's rule"));
  }

  /** Returns NaN unless the count follows the area, which that of a model with tiles does not. */
  private tokensPerCell(): number {
    const middling = this.probes.filter(({ cells }) => cells >= MIDDLING.fewest && cells <= MIDDLING.most);
    const [small, large] = [least(middling, ({ cells }) => cells), greatest(middling, ({ cells }) => cells)];
    if (!small || !large || middling.length < AGREEING.probes) return Number.NaN;
    const share = (large.tokens - small.tokens) / (large.cells - small.cells);
    const isInLine = ({ size, cells, tokens }: Probe): boolean =>
      Math.abs(tokens - small.tokens - share * (cells - small.cells)) <= share * boundRounding(size, this.model.factor);
    return middling.every(isInLine) ? share : Number.NaN;
  }

  private giveUp(size: Size): void {
    const why = this.failure ? `a probe for images of ${sizeText(size)} failed` : "it does not count prompt tokens";
    this.notify(unprobed(why, this.failure));
  }

  private misjudged(theirs: number, largest: Size, isAtStake: boolean): void {
    const fault = `model has cells of ${theirs} pixels, not ${this.model.factor}`;
    const remedy = `Give --model-type ${FAMILIES.filter((one) => usualImageFactor(one) === theirs).join(" or ")}.`;
    const seen = (this.findProbe(largest)?.tokens ?? Infinity) - (this.overheadUnder(theirs) ?? 0);
    if (countCells(largest, theirs) - seen > boundRounding(largest, theirs))
      this.resized(largest, seen, ` Its ${fault}. ${remedy}`, theirs);
    else if (isAtStake) this.found(`The server's ${fault}, so it resizes images again.`, remedy);
    else this.notify(finding("server-unprobed", `The server's ${fault}, so it may resize images slightly.`, remedy));
  }

  private resized(size: Size, seen: number, otherRemedy = "", factor = this.model.factor): void {
    const cells = countCells(size, factor);
    const [verb, limit] = seen < cells ? ["shrinks", "max"] : ["enlarges", "min"];
    const fault =
      `The server ${verb} images, so the model does not see what was sent: ` +
      `one of ${sizeText(size)} is ${cells} tokens, but the server makes about ${seen} of it.`;
    const setting = `{"${limit}_pixels": ${cells * factor ** 2}}`;
    const remedy =
      `Start llama.cpp with --image-${limit}-tokens ${cells}, vLLM with --mm-processor-kwargs '${setting}', ` +
      `or SGLang with --mm-process-config '{"image": ${setting}}'.`;
    this.found(fault, remedy + otherRemedy);
  }

  private found(fault: string, remedy: string): void {
    if (!this.hasFound) this.notify(finding("server-resizes", fault, remedy));
    this.hasFound = true;
  }
}

export function unprobed(why: string, cause?: string): Finding {
  const fault = `Whether the server resizes images again is not known, since ${why}.`;
  const remedy = "Check that --max-pixels is within its own limit, and that --model-type is right.";
  return finding("server-unprobed", cause ? `${fault} ${cause}` : fault, remedy);
}

function countCells({ width, height }: Size, factor: number): number {
  return roundHalfToEven(width / factor) * roundHalfToEven(height / factor);
}

/** Another rounding of the sides may change an image by this many cells. */
function boundRounding({ width, height }: Size, factor: number): number {
  return (width + height) / factor;
}

function sizeText({ width, height }: Size): string {
  return `${width}x${height}`;
}
