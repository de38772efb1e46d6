// @quick
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer as createSecureServer } from "node:https";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { findProgram } from "../../src/engine/setup/system.js";
import { collectBytes } from "../../src/support/disk/files.js";
import { fetchJson, send } from "../../src/support/http.js";
import { chooseRoute } from "../../src/support/proxy.js";
import { ROOT } from "../helpers/files";
import { start } from "../helpers/runs";
import { serve } from "../helpers/servers";

const NAMES = ["http_proxy", "https_proxy", "no_proxy"].flatMap((name) => [name, name.toUpperCase()]);
const before = { ...process.env };
const clear = () => {
  for (const name of NAMES) delete process.env[name];
};
beforeEach(clear);
afterAll(() => {
  clear();
  Object.assign(process.env, before);
});

const get = async (url) => (await fetchJson(new URL(url), { timeoutMs: 20_000 })).value;

// Choosing a route opens no connection.
test.each([
  ["https://a.test", {}, "1"],
  ["https://a.test", { HTTPS_PROXY: "http://127.0.0.1:2" }, "2"],
  ["http://a.test", { HTTPS_PROXY: "http://127.0.0.1:2" }, "1"],
  ["http://b.a.test", { NO_PROXY: "x, A.test" }, undefined],
  ["http://a.test", { no_proxy: "*.a.test" }, undefined],
  ["http://ba.test", { no_proxy: "a.test" }, "1"],
  ["https://a.test", { no_proxy: "a.test:443" }, undefined],
  ["http://a.test:81", { no_proxy: "a.test:80" }, "1"],
  ["http://[::1]:81", { no_proxy: "[::1]" }, undefined],
  ["http://a.test", { no_proxy: "*" }, undefined],
])("%s with %j takes the proxy at port %s", (url, variables, port) => {
  Object.assign(process.env, { http_proxy: "http://127.0.0.1:1" }, variables);
  expect(chooseRoute(new URL(url)).agent.proxy?.port).toBe(port);
});

test("a proxy's refusal is not taken for the server's, and a silent proxy can be aborted", async () => {
  const [server, proxy] = [await serve(() => {}), await serve(() => {})];
  process.env.http_proxy = proxy.url;
  proxy.server.once("connect", (_, client) => client.end("HTTP/1.1 403 Forbidden\r\n\r\n"));
  await expect(get(server.url)).rejects.toThrow("the proxy refuses the connection with HTTP 403");
  const [stop, tunnel] = [new AbortController(), once(proxy.server, "connect")];
  const sending = send(server.url, { timeoutMs: 0, signal: stop.signal });
  const [, client] = await tunnel;
  stop.abort("enough");
  await expect(sending).rejects.toBe("enough");
  client.destroy();
});

test("requests go through a SOCKS proxy", async () => {
  const server = await serve((_, response) => response.json(7));
  const clients = [];
  const proxy = createServer(async (client) => {
    clients.push(client);
    for (const answer of [Buffer.of(5, 0), Buffer.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0)]) {
      await once(client, "data");
      client.write(answer);
    }
    pipeline(client, connect(server.server.address().port, "127.0.0.1"), client, () => {});
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  process.env.http_proxy = `socks5://127.0.0.1:${proxy.address().port}`;
  expect([await get(server.url), await get(server.url), clients.length]).toEqual([7, 7, 1]);
  clients[0].destroy();
  proxy.close();
});

test("a silence ends a request, before the reply and within it", async () => {
  const server = await serve((request, response) => request.url === "/within" && response.write("half"));
  await expect(send(server.url, { timeoutMs: 100 })).rejects.toThrow("nothing came for 0.1 s");
  const reply = await send(`${server.url}/within`, { timeoutMs: 1000 });
  await expect(collectBytes(reply, 100)).rejects.toThrow("nothing came for 1 s");
});

(findProgram("openssl") ? test : test.skip)("HTTPS checks the certificate, directly and through a proxy", async () => {
  const flags =
    "req -x509 -newkey ed25519 -nodes -keyout key -out cert -subj /CN=a -addext subjectAltName=IP:127.0.0.1";
  const { cwd } = await start("openssl", flags.split(" ")).ended;
  const [key, cert] = ["key", "cert"].map((name) => readFileSync(join(cwd, name)));
  const server = createSecureServer({ key, cert }, (_, response) => response.end("7"));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  const proxy = await serve(() => {});
  let tunnels = 0;
  proxy.server.on("connect", (_, client) => {
    tunnels += 1;
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    pipeline(client, connect(port, "127.0.0.1"), client, () => {});
  });
  const code = `import { fetchJson } from "${ROOT}/dist/support/http.js";
    const get = () => fetchJson(new URL("https://127.0.0.1:${port}"), { timeoutMs: 20000 });
    for (const _ of "ab") console.log(await get().then(({ value }) => value, ({ code }) => code));`;
  const ask = async (env) => (await start(process.execPath, ["--input-type=module", "-e", code], { env }).ended).stdout;
  try {
    for (const route of [{}, { HTTPS_PROXY: proxy.url }]) {
      expect(await ask(route)).toBe("DEPTH_ZERO_SELF_SIGNED_CERT\n".repeat(2));
      expect(await ask({ ...route, NODE_EXTRA_CA_CERTS: join(cwd, "cert") })).toBe("7\n7\n");
    }
    expect(tunnels).toBe(3); // the two trusted requests share one
  } finally {
    server.close();
  }
});
