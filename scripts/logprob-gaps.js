/** @typedef {{ tokens: number[], logprobs: number[] }} Answer */

/**
 * How far `answer` is from `reference` at each token before they part. Later tokens have other contexts.
 * @type {(answer: Answer, reference: Answer) => number[]}
 */
export function logprobGaps(answer, reference) {
  const parting = reference.tokens.findIndex((token, index) => token !== answer.tokens[index]);
  const shared = reference.logprobs.slice(0, parting < 0 ? undefined : parting);
  return shared.map((logprob, index) => Math.abs(logprob - (answer.logprobs[index] ?? Number.NaN)));
}
