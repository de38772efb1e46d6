import { scratch } from "./helpers/files";
import { CLI, expectRefusal, start } from "./helpers/runs";
import { filesOf, HUB_VARIABLES, serve, serveHub } from "./helpers/servers";

async function runUnder(kibibytes, more = {}) {
  const hub = await serveHub({ "acme/toy": filesOf("toy/benchmark") });
  const server = await serve((_, response) => response.json({ choices: [{ message: { content: "(5,5)" } }] }));
  const flags = ["-j", "acme/toy", "-m", "served", "--endpoint", server.url, "--prompt-mode", "gelato", "-n", "2"];
  const env = { ...HUB_VARIABLES, HF_ENDPOINT: hub.url, HF_HOME: scratch(), ...more };
  const limited = ["-c", `ulimit -v ${kibibytes}; exec "$@"`, "sh", process.execPath, CLI];
  return start("sh", [...limited, ...flags], { env }).ended;
}

test("downloads and requests work under ulimit -v 16000000", async () => {
  expect(await runUnder(16_000_000)).toMatchObject({ status: 0, stdout: expect.stringContaining("(0/2)") });
});

test("under a lower limit they work, or else name a remedy that works", async () => {
  const result = await runUnder(8_000_000);
  if (result.status !== 0) expectRefusal(result, /ulimit -v .* NODE_OPTIONS=--disable-wasm-trap-handler/);
  expect((await runUnder(8_000_000, { NODE_OPTIONS: "--disable-wasm-trap-handler" })).status).toBe(0);
});
