import type { Prediction, Size } from "../geometry/shapes.js";
import type { Framing, Pass } from "../grounding/pass.js";

/** A pass, with what its answer means in the screenshot's own pixels. */
export interface ReadPass extends Pass {
  prediction: Prediction;
}

export interface Decision {
  prediction: Prediction;
  /** This pass's text and confidence stand for the decision. */
  pass: Pass;
}

/** The first pass is always on the whole screenshot. */
export type PassesSoFar = readonly [ReadPass, ...ReadPass[]];

/** A way to a better click by asking the same instruction more than once. */
export interface Method {
  name: string;
  /** The title has its settings, to tell two runs of one model apart. */
  title: string;
  /** Each pass that it may ask has a name, in order. Neighbours of one name are summed up together. */
  passNames: readonly string[];
  /** A recipe may decide whether its passes' clicks are whole pixels, and leave `--round-clicks` no say. */
  roundsPasses?: boolean;
  /** Lists the most elongated images that it may show, which are checked before the model loads. */
  extremeSizes(size: Size): Size[];
  /** Lists what it asks together with the first pass. */
  besideFirst?(size: Size): Framing[];
  /** Lists what it asks next, together, and nothing once it is done. */
  next(size: Size, passes: PassesSoFar): Framing[];
  /** Decides from any number of its passes alone, so that `score` can decide again without a model. */
  decide(size: Size, passes: PassesSoFar): Decision;
}
