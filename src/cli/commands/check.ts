import { type CheckedBenchmark, check } from "../../commands/check.js";
import { IMAGE_MARK } from "../../datasets/rows/chats.js";
import { listParts, type Message } from "../../grounding/prompts.js";
import { invalidates } from "../../support/findings.js";
import { listSome, printable } from "../../support/text.js";
import { counted } from "../../support/units.js";
import type { Call } from "../catalog.js";
import { terminalWatcher } from "../progress.js";
import { show } from "../terminal.js";

function promptLines({ prompt_column: column, drawings: [first] }: CheckedBenchmark): string[] {
  if (column === null) return [];
  const joinParts = (message: Message): string =>
    listParts(message)
      .map((part) => (part.type === "text" ? part.text : IMAGE_MARK))
      .join("");
  return [
    `  Each prompt is whole, from "${column}", and is asked in place of the model's (see --instruction-only)`,
    ...(first?.prompt ?? []).map(
      (message) => `    ${first?.id}, ${message.role}: ${JSON.stringify(joinParts(message))}`,
    ),
  ];
}

function describe(benchmark: CheckedBenchmark): string {
  const { path, format, samples, images, images_dir, targets, why_not_official, drawings } = benchmark;
  return [
    `${path} is in ${format}`,
    `  ${counted(samples, "sample")}: ${targets.box} with a box, ${targets.polygon} with a polygon, ${targets.refusal} to refuse`,
    `  ${counted(images, "image")} in ${images_dir ?? "its rows"}`,
    `  ${why_not_official ? `No official figure (${why_not_official})` : `Official accuracy is over all ${samples}`}`,
    ...promptLines(benchmark),
    ...Object.entries(benchmark.groups).map(
      ([column, counts]) =>
        `  By ${column}: ${listSome(Object.entries(counts).map(([value, count]) => `${value} (${count})`))}`,
    ),
    ...drawings.map((drawing) => `  ${drawing.path}  ${drawing.id}: ${drawing.instruction}`),
  ]
    .map(printable)
    .join("\n");
}

export async function run({ operands, options, own }: Call<"check">): Promise<number> {
  const jsonFile = [options.jsonFile ?? [], operands].flat();
  const result = await check({ ...options, jsonFile }, terminalWatcher());
  show(own, result, ({ benchmarks }) => benchmarks.map(describe).join("\n\n"));
  return result.findings.some(invalidates) ? 1 : 0;
}
