// node long-answers.js SAMPLES LENGTH [KILL_AT]: runs or resumes, in the working folder, a model that thinks at length
// and hits every second target. It prints the log's path.
import { fileURLToPath } from "node:url";
import { evaluate } from "../../dist/index.js";

const [count, length, killAt] = process.argv.slice(2).map(Number);
const image = fileURLToPath(new URL("../../toy/benchmark/images/screen-00.png", import.meta.url));
let ended = 0;
await evaluate({
  model: (_, id) => `<think>${"hm. ".repeat(length / 4)}</think>${id % 2 ? "(100,100)" : "(900,900)"}`,
  modelName: "long",
  samples: Array.from({ length: count }, (_, id) => ({ id, image, instruction: `${id}`, bbox_xyxy: [1, 1, 110, 90] })),
  outputDir: ".",
  resume: true,
  onEvent({ type, message, path }) {
    if (type === "notice") console.error(message);
    if (type === "log") console.log(path);
    if (type !== "sample" || ++ended !== killAt) return;
    console.error("peak", process.resourceUsage().maxRSS);
    process.kill(process.pid, "SIGKILL");
  },
});
