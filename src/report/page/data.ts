/** What the page's script is given. What several logs share is there once, so a sweep's page stays small. */
import type { Point } from "../../geometry/shapes.js";
import type { Footing } from "../../scoring/paired.js";

/** A sample as a log describes it, without the answer. */
export interface Question {
  id: string;
  /** It is set where the log has no ids. */
  isIdDerived: boolean;
  hasLabels: boolean;
  image: string;
  instruction: string;
  /** The size is zero where another tool's file does not give it. */
  size: [number, number];
  /** The corners of the box or polygon. None where the target is absent. */
  outline: Point[];
  groups: string[];
}

export type PageAnswer = [
  /** This is an index into `PageData.questions`. */
  question: number,
  /** Answers of two logs of a benchmark are a pair if they have the same place. */
  place: number,
  correct: 0 | 1,
  unparsed: 0 | 1,
  click: Point | null,
  response: string,
];

export interface PageLog {
  name: string;
  /** This is an index into `PageData.folders`, or null if none of its screenshots was found. */
  folder: number | null;
  /** The warning is about its missing screenshots. */
  warning: string | null;
  /** Why its figures may not be what they seem, in whole sentences. */
  notes: string[];
  /** Its value, in words, of each setting in which its benchmark's logs differ. Null where it does not tell. */
  settings: (string | null)[];
  footing: Footing;
  answers: PageAnswer[];
}

/** The logs of one benchmark. */
export interface Gallery {
  title: string;
  logs: PageLog[];
}

export interface PageFolder {
  path: string;
  /** The first starts from the page, and the second from the root in case the page has moved. */
  addresses: [relative: string, absolute: string];
  /** The screenshots that it holds: the logs' name for each, its address in the folder, and its EXIF orientation. */
  files: [image: string, address: string, orientation: number][];
}

export interface PageData {
  galleries: Gallery[];
  questions: Question[];
  folders: PageFolder[];
}
