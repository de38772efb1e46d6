import { checkOutputFolder } from "../runs/log-file.js";
import { Problems } from "../support/errors.js";
import type { Watcher } from "../support/watcher.js";
import { openSelections, type Sources } from "./benchmarks.js";
import { plausibilityWarnings } from "./plausibility.js";
import { type Demand, demandOf, type Subject } from "./responders/responder.js";
import { fitScreens, type MeasuredScreen, measureScreens, type Screen, type Task } from "./screens.js";
import type { Choice, Selection } from "./selection.js";

/** A run's samples and images, before any model has a say. */
export interface Material {
  selections: Selection[];
  screens: MeasuredScreen[];
  warnings: string[];
}

export interface RunPlan {
  subject: Subject;
  selections: Selection[];
  screens: Screen[];
  demand: Demand;
}

/** Checks the output folder, the annotations and the images' headers. What is wrong goes to `problems`. */
export async function openMaterial(
  settings: Sources & Choice & { outputDir?: string },
  problems: Problems,
  watcher: Watcher,
): Promise<Material> {
  const { outputDir } = settings;
  if (outputDir) await problems.attempt(() => checkOutputFolder(outputDir));
  const selections = await openSelections(settings, problems, watcher);
  const screens = (await problems.attempt(() => measureScreens(selections))) ?? [];
  return {
    selections,
    screens,
    warnings: [...selections.flatMap(({ warnings }) => warnings), ...plausibilityWarnings(screens)],
  };
}

/** `openMaterial`, throwing with all its problems. */
export async function requireMaterial(
  settings: Parameters<typeof openMaterial>[0],
  watcher: Watcher,
): Promise<Material> {
  const problems = new Problems();
  const material = await openMaterial(settings, problems, watcher);
  problems.throwIfAny();
  return material;
}

export function planRun({ selections, screens: measured }: Material, subject: Subject, zoom?: number): RunPlan {
  const screens = fitScreens(measured, subject, zoom);
  const demand = demandOf(
    screens.flatMap(({ resized, zoom }) => [resized, zoom?.resized ?? resized]),
    selections.flatMap(({ samples }) => samples.map(({ instruction }) => instruction)),
  );
  return { subject, selections, screens, demand };
}

/** The plan for only some of its benchmarks. */
export function narrowPlan(plan: RunPlan, keep: (selection: number) => boolean): RunPlan {
  const kept = [...plan.selections.keys()].filter(keep);
  const narrow = (tasks: Task[]): Task[] =>
    tasks
      .filter(({ selection }) => keep(selection))
      .map((task) => ({ ...task, selection: kept.indexOf(task.selection) }));
  return {
    ...plan,
    selections: plan.selections.filter((_, index) => keep(index)),
    screens: plan.screens.map((screen) => ({ ...screen, tasks: narrow(screen.tasks) })),
  };
}
