import { toyEngine } from "../../scripts/sampling-checks.js";
import { scratchFile } from "./files";

const open = [];
afterEach(() => Promise.all(open.splice(0).map((engine) => engine.close())));

/** It is closed after the test. `steps` gets the tokens of each step, and `watch.onSpan` hears of each stretch of work. */
export async function loadedToy(name, options = {}, change = undefined) {
  const engine = await toyEngine(name, { device: "cpu", ...options }, change);
  open.push(engine);
  const steps = [];
  const watch = { onSpan(_span) {} };
  const reports = await engine.load((_, span) => {
    if (span.rank === 0 && span.name === "decoder") steps.push(span.tokens);
    watch.onSpan(span);
  });
  return { engine, steps, watch, weightBytes: reports[0].weightBytes };
}

/** Puts `methods` in front of the real addon, which they know as `engine`. `prelude` runs once in each rank. */
export function wrapAddon({ installation }, methods, prelude = "") {
  installation.engineAddon = scratchFile(
    "wrapped.cjs",
    `const engine = require(${JSON.stringify(installation.engineAddon)});
     ${prelude}
     const own = { ${methods} };
     module.exports = new Proxy(own, { get: (_, name) => own[name] ?? engine[name]?.bind(engine) });`,
  );
}

/** Has the real engine start with these options in place of the coordinator's. */
export const withLimits = (limits) => (host) => {
  wrapAddon(host, `start: (given) => engine.start({ ...given, ...${JSON.stringify(limits)} })`);
};

export const tokensOf = async (engine, request) => (await engine.answer(request)).map(({ tokens }) => tokens);
