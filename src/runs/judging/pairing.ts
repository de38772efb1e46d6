/** Pairs questions that have no ids in common, by their images and instructions. */
import { greatest, group, groups } from "d3-array";
import type { Asked } from "../../scoring/benchmarks.js";

/** This many samples tell the folders that two files keep their images in. */
const VOTES = 500;
const MOST_NAMESAKES = 100;

/** The nth item with some key meets the nth of the other list with that key. */
export function pairBy<A, B>(
  as: readonly A[],
  bs: readonly B[],
  keyOfA: (a: A) => string,
  keyOfB: (b: B) => string,
): [A, B][] {
  // Most lists are in one order, and need no index as far as they are.
  const pairs: [A, B][] = [];
  for (const [index, a] of as.entries()) {
    const b = bs[index];
    if (b === undefined || keyOfA(a) !== keyOfB(b)) break;
    pairs.push([a, b]);
  }
  const start = pairs.length;
  const [first, next] = [new Map<string, number>(), new Int32Array(bs.length)];
  for (let index = bs.length - 1; index >= start; index -= 1) {
    const key = keyOfB(bs[index] as B);
    next[index] = first.get(key) ?? -1;
    first.set(key, index);
  }
  for (const a of as.slice(start)) {
    const key = keyOfA(a);
    const index = first.get(key) ?? -1;
    if (index < 0) continue;
    pairs.push([a, bs[index] as B]);
    first.set(key, next[index] as number);
  }
  return pairs;
}

const slashedPath = ({ img_filename }: Asked): string => img_filename.replaceAll("\\", "/");

function keyBelow(prefix: string): (asked: Asked) => string {
  return (asked) => {
    const path = slashedPath(asked);
    return `${path.startsWith(prefix) ? path.slice(prefix.length) : path}\0${asked.instruction.trim()}`;
  };
}

const byFileName = (asked: Asked): string => `${slashedPath(asked).replace(/.*\//s, "")}\0${asked.instruction.trim()}`;

/** Gives what is left of two paths without the parts in which they end alike. */
function findPrefixes(a: Asked, b: Asked): string[] {
  const [first = [], second = []] = [a, b].map((asked) => slashedPath(asked).split("/"));
  while (first.length > 0 && first.at(-1) === second.at(-1)) for (const parts of [first, second]) parts.pop();
  return [first, second].map((parts) => parts.map((part) => `${part}/`).join(""));
}

function voteOnPrefixes(as: readonly Asked[], bs: readonly Asked[]): string[] {
  const stride = Math.ceil(as.length / VOTES);
  const voters = as.filter((_, index) => index % stride === 0);
  const instructions = new Set(voters.map(({ instruction }) => instruction.trim()));
  const namesakes = group(
    bs.filter(({ instruction }) => instructions.has(instruction.trim())),
    byFileName,
  );
  const votes = voters.flatMap((a) => {
    const candidates = namesakes.get(byFileName(a)) ?? [];
    if (candidates.length > MOST_NAMESAKES) return [];
    const closest = greatest(
      candidates.map((b) => findPrefixes(a, b)),
      (prefixes) => -prefixes.join("").length,
    );
    return closest ? [JSON.stringify(closest)] : [];
  });
  return JSON.parse(greatest(groups(votes, String), ([, alike]) => alike.length)?.[0] ?? "[]");
}

/**
 * Each side may keep its images in another folder. That is one folder for the whole side, so that `web/1.png` is not
 * taken for `mobile/1.png`. A bare file name meets any path that ends in it.
 */
export function pairQuestions<A extends Asked, B extends Asked>(as: readonly A[], bs: readonly B[]): [A, B][] {
  const [ofA = "", ofB = ""] = voteOnPrefixes(as, bs);
  const pairs = pairBy(as, bs, keyBelow(ofA), keyBelow(ofB));
  if (pairs.length === Math.min(as.length, bs.length)) return pairs;
  const paired = new Set<Asked>(pairs.flat());
  const isLeft = (asked: Asked): boolean => !paired.has(asked);
  const leftOfB = group(bs.filter(isLeft), byFileName);
  const bare = [...group(as.filter(isLeft), byFileName)].flatMap(([key, [a, rivalOfA]]): [A, B][] => {
    const [b, rivalOfB] = leftOfB.get(key) ?? [];
    return a && b && !rivalOfA && !rivalOfB && [a, b].some((one) => !slashedPath(one).includes("/")) ? [[a, b]] : [];
  });
  return [...pairs, ...bare];
}
