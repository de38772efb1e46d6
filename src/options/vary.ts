/** What `--vary` asks for: the options of a sweep's grid, each with its values. */
import { z } from "zod";
import { type OptionError, optionError, Problems } from "../support/errors.js";
import { suggestName } from "../support/spelling.js";
import { printable } from "../support/text.js";
import { castValue, type Flag, findFlag, flagName, kebabCase, listFlags } from "./flags.js";
import { parseOptions } from "./parse.js";
import { sweepOptions } from "./schemas.js";

export const MOST_CELLS = 256;

/** They decide answers or verdicts, and any values of them can be asked of weights that are loaded once. */
const VARIABLE = [
  ...["preset", "promptMode", "promptFile", "dropFullStop", "instructionOnly", "language", "includeRefusal"],
  ...["maxPixels", "minPixels", "thinking", "maxNewTokens"],
  ...["method", "zoom", "zoomEdge", "zoomEnlarge", "zoomSteps"],
  ...["temperature", "topP", "topK", "repetitionPenalty", "seed", "answers"],
  ...["answerFormat", "axes", "coordinates", "pixelSpaceOutput", "roundClicks", "boxFormat"],
] as const;
export type Variable = (typeof VARIABLE)[number];

/** Each of these is off where it is left out, since no preset sets it. */
const OFF_UNLESS_GIVEN: readonly Variable[] = ["promptFile", "method", "zoom", "topK"];

const WHY_FIXED: Partial<Record<string, string>> = {
  model: "give several -m instead",
  jsonFile: "give several -j instead",
  benchmark: "give several --benchmark instead",
  label: "give one --label for each -m instead",
  filter: "--group-by gives the accuracy for each value of a field in one run",
  maxSamples: "its runs would answer different questions",
};
const NEEDS_RELOAD = ["baseModel", "revision", "modelType", "processor"];

type Given = z.input<typeof sweepOptions>;

/** This is how code gives them. Null is "off", and undefined is "default", which leaves the option out. */
export type Variations = {
  [Name in Variable]?: readonly (Given[Name] | null | undefined | "off" | "none" | "default")[];
};

export interface Setting {
  /** Undefined leaves the option out. */
  value: unknown;
  /** It is spelt as `--vary` takes it. */
  text: string;
}

export interface Axis {
  name: Variable;
  settings: Setting[];
}

type VariableFlag = Flag & { option: Variable };
type Entry = string | Record<string, unknown>;

/** Throws with all that is wrong. `given` has the sweep's other options, without their defaults. */
export async function parseVary(vary: readonly Entry[], given: Partial<Record<Variable, unknown>>): Promise<Axis[]> {
  const problems = new Problems();
  const axes: Axis[] = [];
  for (const [written, values] of vary.flatMap(splitEntry)) {
    await problems.attempt(() => {
      const varied = findVariable(written, values);
      const { option: name, name: flag } = varied;
      if (axes.some((axis) => axis.name === name))
        throw optionError(`--vary names ${flag} twice. List all its values once, as in ${flag}=A,B.`, "vary");
      if (given[name] !== undefined)
        throw optionError(`--${flag} is both given and varied. Leave out one of the two.`, flag, "vary");
      axes.push({ name, settings: parseSettings(varied, values) });
    });
  }
  problems.throwIfAny();
  const cells = axes.reduce((product, { settings }) => product * settings.length, 1);
  if (cells > MOST_CELLS)
    throw optionError(`--vary makes ${cells} cells, and the limit is ${MOST_CELLS}. Split the sweep.`, "vary");
  return axes;
}

function splitEntry(entry: Entry): [name: string, values: unknown][] {
  if (typeof entry !== "string") return Object.entries(entry).filter(([, values]) => values !== undefined);
  const [name = "", values] = entry.split(/=(.*)/s);
  return [[name, values]];
}

/** `written` may be a flag, its short form, or an option's name in code. */
function findVariable(written: string, values: unknown): VariableFlag {
  const name = kebabCase(written);
  if (values === undefined || name === "") {
    const whole = values === undefined ? written : `${written}=${values}`;
    throw optionError(`--vary must be like max-pixels=1000000,4000000, not ${JSON.stringify(whole)}.`, "vary");
  }
  const flag = findFlag(listFlags(sweepOptions.shape), name);
  const names = VARIABLE.map(flagName);
  const offer = `It takes: ${names.join(", ")}.`;
  if (!flag)
    throw optionError(`--vary knows no flag "${printable(written)}". ${offer}${suggestName(name, names)}`, "vary");
  const option = VARIABLE.find((one) => one === flag.option);
  if (option) return { ...flag, option };
  const needsReload = flag.group === "Devices" || NEEDS_RELOAD.includes(flag.option);
  const why = needsReload ? "it needs another load of the model. Run a sweep for each value" : WHY_FIXED[flag.option];
  throw optionError(`--vary cannot vary ${flag.name}${why ? `: ${why}.` : `. ${offer}`}`, "vary");
}

function parseSettings(flag: VariableFlag, values: unknown): Setting[] {
  const refusal = (fault: string): OptionError => optionError(`--vary ${flag.name} ${fault}.`, "vary");
  const list = typeof values === "string" ? values.split(",").map((value) => value.trim()) : [values].flat();
  if (list.every((value) => value === "")) throw refusal("has no values. List them, as in A,B");
  if (list.length > MOST_CELLS) throw refusal(`has ${list.length} values, and the limit is ${MOST_CELLS} cells`);
  if (list.includes("")) throw refusal("has an empty value. Remove the comma, or write default to leave the flag out");
  const settings = list.map((value) => parseSetting(flag, value));
  const twice = settings.find(({ text }, index) => settings.findIndex((one) => one.text === text) < index);
  if (twice) throw refusal(`has the value ${printable(twice.text)} twice`);
  return settings;
}

function parseSetting(flag: VariableFlag, written: unknown): Setting {
  const { option: name, type } = flag;
  const word = typeof written === "string" ? written.toLowerCase() : written;
  const isOff = [null, false, "off", "none", "false"].some((off) => off === word);
  const isLeftOut = word === undefined || word === "default";
  const canBeOff = OFF_UNLESS_GIVEN.includes(name);
  if (canBeOff && (isOff || isLeftOut)) return { value: undefined, text: "off" };
  if (isLeftOut) return { value: undefined, text: "default" };

  let value = castValue(flag, written);
  if (name === "preset" && isOff) value = "none";
  if (type === "boolean" && (isOff || word === "on" || word === "true")) value = !isOff;
  try {
    parseOptions(z.object({ [name]: sweepOptions.shape[name] }), { [name]: value });
  } catch (error) {
    const hint = isOff ? " To leave the flag out, write default." : canBeOff ? " For none, write off." : "";
    throw optionError(`In --vary, ${(error as OptionError).message}${hint}`, "vary");
  }
  return { value, text: String(value) };
}
