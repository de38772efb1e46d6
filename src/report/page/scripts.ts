/** Puts the script's modules into the page as tsc wrote them. An import map stands in for a bundler. */
import { readFile } from "node:fs/promises";
import { Html, html } from "./html.js";

const ROOT = new URL("../../", import.meta.url);
const IMPORT = /^(import .*from )"(.+)";$/gm;

/** JSON that cannot end the element that it is in. */
export function inlineJson(value: unknown): Html {
  return new Html(JSON.stringify(value).replaceAll("<", "\\u003c"));
}

export async function pageScripts(): Promise<Html> {
  const nameModule = ({ href }: URL): string => href.slice(ROOT.href.length);
  const entry = new URL("browser/main.js", import.meta.url);
  const imports: Record<string, string> = {};
  const modules = new Set([nameModule(entry)]);
  for (const name of modules) {
    const url = new URL(name, ROOT);
    // A data: address has no neighbours, so each import is renamed to its key in the map.
    const code = (await readFile(url, "utf8")).replace(IMPORT, (_, start: string, path: string) => {
      if (!path.startsWith(".")) throw new Error(`${name} runs in the browser, so it cannot import ${path}`);
      const imported = nameModule(new URL(path, url));
      modules.add(imported);
      return `${start}"${imported}";`;
    });
    imports[name] = `data:text/javascript;base64,${Buffer.from(`${code}//# sourceURL=${name}`).toString("base64")}`;
  }
  return html`<script type="importmap">${inlineJson({ imports })}</script>
<script type="module">import ${inlineJson(nameModule(entry))};</script>`;
}
