/** The samples of one log, or of two side by side. */
import type { Point } from "../../../geometry/shapes.js";
import { targetsDiffer } from "../../../scoring/paired.js";
import type { PageAnswer, PageData, PageLog, Question } from "../data.js";
import { byId } from "./dom.js";

export const DATA: PageData = JSON.parse(byId("data").textContent ?? "");
export const SIDES = ["A", "B"] as const;

export interface Answer {
  side: (typeof SIDES)[number];
  question: Question;
  correct: boolean;
  unparsed: boolean;
  click: Point | null;
  response: string;
}

export interface Screenshot {
  /** The addresses are tried in turn. */
  addresses: string[];
  orientation: number;
}

export interface Sample extends Question {
  /** A's, and B's if there is a B. Unset where that log lacks the sample. */
  answers: (Answer | undefined)[];
  screenshot: Screenshot | undefined;
}

const SCREENSHOTS = DATA.folders.map(
  ({ addresses, files }) =>
    new Map(
      files.map(([image, file, orientation]): [string, Screenshot] => [
        image,
        { addresses: addresses.map((folder) => `${folder}/${file}`), orientation },
      ]),
    ),
);

export function unpackAnswers({ answers }: Pick<Sample, "answers">): Answer[] {
  return answers.filter((answer) => answer !== undefined);
}

export function hasOtherTargets({ answers: [a, b] }: Sample): boolean {
  return a !== undefined && b !== undefined && targetsDiffer(a.question, b.question);
}

export function isOffScreenshot([x, y]: Point, [width, height]: Question["size"]): boolean {
  return width > 0 && (x < 0 || y < 0 || x > width || y > height);
}

/** Each fact is taken from a log that has it. */
function mergeAnswers(answers: Sample["answers"], logs: readonly PageLog[]): Sample {
  const questions = unpackAnswers({ answers }).map(({ question }) => question);
  const best = (has: (question: Question) => boolean): Question => questions.find(has) ?? (questions[0] as Question);
  const screenshots = answers.map((answer, side) => {
    const folder = SCREENSHOTS[logs[side]?.folder ?? -1];
    return answer && folder?.get(answer.question.image);
  });
  return {
    ...best(({ hasLabels }) => hasLabels),
    id: best(({ isIdDerived }) => !isIdDerived).id,
    size: best(({ size }) => size[0] > 0).size,
    answers,
    screenshot: screenshots.find(Boolean),
  };
}

function unpackAnswer([question, , correct, unparsed, click, response]: PageAnswer, side: number): Answer {
  return {
    side: SIDES[side] as Answer["side"],
    question: DATA.questions[question] as Question,
    correct: correct === 1,
    unparsed: unparsed === 1,
    click,
    response,
  };
}

let last: { logs: readonly PageLog[]; samples: Sample[] } | undefined;

/** The samples are in A's order, followed by those that only B has. */
export function pairLogs(logs: readonly PageLog[]): Sample[] {
  if (last && last.logs[0] === logs[0] && last.logs[1] === logs[1]) return last.samples;
  const byPlace = new Map<number, Sample["answers"]>();
  logs.forEach((log, side) => {
    for (const stored of log.answers) {
      const answers: Sample["answers"] = byPlace.get(stored[1]) ?? logs.map(() => undefined);
      answers[side] = unpackAnswer(stored, side);
      byPlace.set(stored[1], answers);
    }
  });
  last = { logs, samples: [...byPlace.values()].map((answers) => mergeAnswers(answers, logs)) };
  return last.samples;
}
