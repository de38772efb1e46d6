import { diagnose } from "../../engine/setup/diagnose.js";

export async function run(): Promise<number> {
  const checks = await diagnose();
  for (const { state, subject, detail } of checks) {
    const heading = `${state.padEnd(7)} ${subject.padEnd(9)} `;
    console.log(heading + detail.replaceAll("\n", `\n${" ".repeat(heading.length)}`));
  }
  return checks.some(({ state }) => state === "broken") ? 1 : 0;
}
