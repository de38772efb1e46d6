import { scratch } from "../helpers/files";
import { CLI, start } from "../helpers/runs";
import { filesOf, HUB_VARIABLES, serve, serveHub } from "../helpers/servers";

test("downloads and requests work under ulimit -v 8000000", async () => {
  const hub = await serveHub({ "acme/toy": filesOf("toy/benchmark") });
  const server = await serve((_, response) => response.json({ choices: [{ message: { content: "(5,5)" } }] }));
  const flags = ["-j", "acme/toy", "-m", "served", "--endpoint", server.url, "--prompt-mode", "gelato", "-n", "2"];
  const env = { ...HUB_VARIABLES, HF_ENDPOINT: hub.url, HF_HOME: scratch() };
  const limited = ["-c", 'ulimit -v 8000000; exec "$@"', "sh", process.execPath, CLI];
  const ended = await start("sh", [...limited, ...flags], { env }).ended;
  expect(ended).toMatchObject({ status: 0, stdout: expect.stringContaining("(0/2)") });
});
