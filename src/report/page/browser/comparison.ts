/** What `compare` says of A and B. */
import { pairedFigures, verdictText, whyNotComparable } from "../../../scoring/paired.js";
import { counted, points, tallyText } from "../../../support/units.js";
import type { PageLog } from "../data.js";
import { type Address, formatHash } from "./address.js";
import { badge, byId, type Child, element, fill } from "./dom.js";
import { hasOtherTargets, type Sample, SIDES } from "./samples.js";
import type { Selection } from "./selection.js";

/** The link leads to just the samples with these verdicts, so that as many are shown as the link says. */
function linkTo(address: Address, [a, b]: [string, string], className: string, ...children: Child[]): HTMLElement {
  const href = formatHash({ ...address, "verdict-a": a, "verdict-b": b, group: "", text: "", page: "", sample: "" });
  const link = Object.assign(element("a", className, ...children), { href });
  if (href === formatHash({ ...address, page: "", sample: "" })) link.setAttribute("aria-current", "true");
  return link;
}

function renderFigures({ samples, logs, address }: Selection): Child[] {
  const pairs = samples.flatMap(({ answers: [a, b] }) =>
    a && b ? [{ cluster: a.question.image, a: a.correct, b: b.correct }] : [],
  );
  if (pairs.length === 0) return [element("p", "", "A and B have no sample in common, so there is no margin.")];
  const [{ footing: ofA }, { footing: ofB }] = logs as [PageLog, PageLog];
  const whyNot = whyNotComparable(ofA, ofB, {
    hasOtherTargets: samples.some(hasOtherTargets),
    hasUnpaired: pairs.length < samples.length,
  });
  const figures = pairedFigures(pairs, whyNot);
  const { both, neither, only_a, only_b, difference, mcnemar_p } = figures;
  const tallies = [only_a, only_b].map((only, side) => {
    const figure = logs[side]?.footing.isInvalid ? "invalid" : tallyText({ correct: both + only, total: pairs.length });
    const tally = element("strong", "", figure);
    return element("p", "tally", badge(SIDES[side] as string), " ", tally, " ", logs[side]?.name);
  });
  const cell = (label: string, count: number, verdicts: [string, string]): HTMLElement =>
    linkTo(address, verdicts, "cell", element("strong", "", String(count)), " ", label);
  const isWithheld = ofA.isInvalid || ofB.isInvalid;
  const margin = isWithheld
    ? [element("strong", "", `${whyNot}, so there is no winner.`)]
    : [element("strong", "", `B − A: ${points(difference)} points`), ` ${verdictText(figures)}`];
  const basis =
    `Over all ${counted(pairs.length, "paired sample")}, clustered by screenshot. ` +
    `With the samples taken as independent, McNemar's exact p\u00a0=\u00a0${mcnemar_p.toPrecision(3)}`;
  return [
    element(
      "div",
      "outcome",
      element("p", "margin", ...margin),
      ...tallies,
      !isWithheld && element("p", "quiet", basis),
    ),
    element(
      "div",
      "cells",
      cell("both right", both, ["hit", "hit"]),
      cell("only A right", only_a, ["hit", "miss"]),
      cell("only B right", only_b, ["miss", "hit"]),
      cell("neither right", neither, ["miss", "miss"]),
    ),
  ];
}

function unpairedLine({ samples, address }: Selection, side: number): HTMLElement | false {
  const alone = samples.filter(({ answers }) => !answers[1 - side]);
  if (alone.length === 0) return false;
  const count = (holds: (sample: Sample) => unknown): number => alone.filter(holds).length;
  const refusals = count(({ outline }) => outline.length === 0);
  const what =
    refusals === alone.length
      ? counted(refusals, "refusal sample")
      : counted(alone.length, "sample") + (refusals > 0 ? ` (${counted(refusals, "refusal sample")})` : "");
  return element(
    "p",
    "unpaired",
    `Only ${SIDES[side]} has `,
    linkTo(address, side === 0 ? ["", "absent"] : ["absent", ""], "", what),
    `, with ${count(({ answers }) => answers[side]?.correct)} right. The margin leaves ${alone.length === 1 ? "it" : "them"} out.`,
  );
}

function settingLines({ logs: [a, b] }: Selection): HTMLElement | false {
  const differing = (a?.settings ?? []).flatMap((ofA, index) => {
    const ofB = b?.settings[index];
    return ofA && ofB && ofA !== ofB ? [[ofA, ofB]] : [];
  });
  const lines = SIDES.map((name, side) =>
    element("p", "", badge(name), " ", differing.map((values) => values[side]).join(", ")),
  );
  return differing.length > 0 && element("div", "settings", element("p", "", "Their settings differ:"), ...lines);
}

/** With other samples, the fingerprints differ anyway. */
function otherScreenshotsLine({ logs: [a, b], samples }: Selection): HTMLElement | false {
  const differ = a?.footing.images && b?.footing.images && a.footing.images !== b.footing.images;
  if (!differ || !samples.every(({ answers }) => answers[0] && answers[1])) return false;
  const text = "A and B saw different screenshots. Both clicks are drawn on A's, so pick B as A to see its own.";
  return element("p", "unpaired", text);
}

function noteLines({ logs }: Selection): HTMLElement[] {
  return [...new Set(logs.flatMap(({ notes }) => notes))].map((note) => {
    const whose = SIDES.filter((_, side) => logs[side]?.notes.includes(note)).join(" and ");
    return element("p", "quiet", `${whose}: ${note}`);
  });
}

/** A single log shows only its notes. */
export function showComparison(selection: Selection): void {
  const isPair = selection.logs.length > 1;
  const differences = isPair
    ? [
        settingLines(selection),
        otherScreenshotsLine(selection),
        ...SIDES.map((_, side) => unpairedLine(selection, side)),
      ]
    : [];
  const remarks = element("div", "remarks", ...differences, ...noteLines(selection));
  const panel = fill(
    byId("comparison"),
    ...(isPair ? renderFigures(selection) : []),
    remarks.hasChildNodes() && remarks,
  );
  panel.hidden = !panel.hasChildNodes();
}
