/** Clusters depend on HTTPS_PROXY, HTTP_PROXY and NO_PROXY, which Node 20 ignores. */
import type { Agent } from "node:http";
import type { RequestOptions } from "node:https";
import { createRequire } from "node:module";

/** On Node 22, importing node:http loads fetch, whose WebAssembly crashes under `ulimit -v`. Requiring it does not. */
export const load = createRequire(import.meta.url);

/** uvicorn, which serves vLLM, drops an idle connection after five seconds. */
const KEEP_ALIVE = { keepAlive: true, timeout: 4000 };
const agents = new Map<string, Agent>();

const readVariable = (name: string): string | undefined => process.env[name] ?? process.env[name.toUpperCase()];

function findProxy({ protocol, hostname, port }: URL): string | undefined {
  const isSecure = protocol === "https:";
  const isExempt = (readVariable("no_proxy") ?? "").split(/[,\s]/).some((entry) => {
    const [, domain, onlyPort] = /^(?:\*?\.)?(.+?)(?::(\d+))?$/.exec(entry.toLowerCase()) ?? [];
    if (!domain || (onlyPort && onlyPort !== (port || (isSecure ? "443" : "80")))) return false;
    return domain === "*" || `.${hostname}`.endsWith(`.${domain}`);
  });
  return isExempt ? undefined : (isSecure && readVariable("https_proxy")) || readVariable("http_proxy");
}

function createAgent(protocol: string, proxy: string | undefined): Agent {
  if (!proxy) return new (load(protocol === "https:" ? "node:https" : "node:http").Agent)(KEEP_ALIVE);
  if (!proxy.startsWith("socks")) return new (load("https-proxy-agent").HttpsProxyAgent)(proxy, KEEP_ALIVE);
  // The "h" leaves names to the proxy, since a node without a route out seldom resolves them.
  return new (load("socks-proxy-agent").SocksProxyAgent)(proxy.replace(/^socks5:/, "socks5h:"), KEEP_ALIVE);
}

/** Returns the options that send a request for `url` by its route. */
export function chooseRoute(url: URL): RequestOptions {
  const proxy = findProxy(url);
  const key = `${url.protocol} ${proxy}`;
  const agent = agents.get(key) ?? createAgent(url.protocol, proxy);
  agents.set(key, agent);
  if (!proxy) return { agent };
  // Where the host is an IP address, the proxy agents would check its certificate against "localhost".
  const host = url.hostname.replace(/^\[|\]$/g, "");
  return { agent, checkServerIdentity: (_, certificate) => load("node:tls").checkServerIdentity(host, certificate) };
}
