import { groups } from "d3-array";
import type { StoredRun } from "../../runs/stored-run.js";
import { writeOutput } from "../../support/disk/output.js";
import { printable } from "../../support/text.js";
import { counted } from "../../support/units.js";
import type { Notify } from "../../support/watcher.js";
import { buildPageData } from "./galleries.js";
import { Html, html } from "./html.js";
import { findScreenshots } from "./screenshots.js";
import { inlineJson, pageScripts } from "./scripts.js";
import { overview } from "./sections.js";
import { STYLE } from "./style.js";

/** The script gives it its options. */
function select(label: Html | string, id: string): Html {
  return html`<label id="${id}-label"><span>${label}</span><select id="${id}"></select></label>`;
}

function pager(suffix: string, label: string): Html {
  return html`<nav aria-label="${label}"><button id="previous${suffix}" type="button">Previous</button>
  <button id="next${suffix}" type="button">Next</button><span id="count${suffix}" ${!suffix && html`role="status"`}></span></nav>`;
}

const [A, B] = [html`<span class="side side-A">A</span>`, html`<span class="side side-B">B</span>`];

const SAMPLES = html`<section id="samples"><h2>Samples</h2>
<noscript><p class="notice">The samples need JavaScript.</p></noscript>
<p id="stale" class="notice" role="alert" hidden></p>
<form id="logs" autocomplete="off">
  ${select("Benchmark", "benchmark")}${select(html`Log ${A}`, "a")}${select(html`Compared with log ${B}`, "b")}
</form>
<p id="apart" class="quiet" hidden>Logs of different benchmarks have no samples to pair, so A and B are of one benchmark.</p>
<div id="comparison" hidden></div>
<form id="filters" autocomplete="off">
  ${select(html`Verdict of ${A}`, "verdict-a")}${select(html`Verdict of ${B}`, "verdict-b")}${select("Group", "group")}
  <label id="text-label"><span>Search</span><input id="text" type="search" enterkeyhint="search" placeholder="id, instruction, image or response"></label>
</form>
<p id="no-images" class="notice" hidden></p>
<p id="unloaded" class="notice" hidden>Some screenshots could not be loaded. If they have moved, make the report again with --images-dir.</p>
<div id="results" tabindex="-1">
  <div class="bar">${pager("", "Pages")}
    <p class="quiet">The target is green and a click is a ring.<span class="keys"> <kbd>n</kbd> and <kbd>p</kbd> turn the page, <kbd>/</kbd> searches, <kbd>Enter</kbd> leaves the box.</span></p></div>
  <div id="cards"></div>
  <div class="bar">${pager("-foot", "Pages, at the foot")}<p id="folders" class="quiet"></p></div>
</div></section>
<dialog id="viewer" aria-labelledby="viewer-title">
  <header><h2 id="viewer-title"></h2><div class="buttons">
    <button id="viewer-previous" type="button">Previous</button><button id="viewer-next" type="button">Next</button>
    <button id="full-size" type="button" aria-pressed="false">Full size</button><button id="close" type="button">Close</button>
  </div></header>
  <div id="stage" tabindex="0" role="group" aria-label="Screenshot" autofocus></div><footer id="viewer-text"></footer>
</dialog>`;

/** Writes one page that works offline. */
export async function writeReport(
  runs: readonly StoredRun[],
  output: string,
  imagesDirs: readonly string[],
  notify: Notify,
): Promise<void> {
  const data = await buildPageData(runs, await findScreenshots(runs, imagesDirs, notify), output);
  const page = html`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Grounding report</title><link rel="icon" href="data:,"><style>${new Html(STYLE)}</style></head>
<body><main><header class="bar"><h1>Grounding report</h1><button id="to-samples" type="button">Go to the samples</button></header>
${await overview(runs)}
${SAMPLES}</main>
<script id="data" type="application/json">${inlineJson(data)}</script>
${await pageScripts()}
</body></html>
`;
  const paths = runs.map(({ path }) => path);
  await writeOutput(output, page.markup, paths);
  for (const { title, logs } of data.galleries) {
    for (const [warning, alike] of groups(logs, ({ warning }) => warning))
      if (warning) notify(`${printable(title)}, ${counted(alike.length, "log")}: ${warning}`);
  }
}
