import { sort } from "d3-array";
import { computeStatistics } from "../../analysis/accuracy.js";
import { findingLines } from "../../analysis/remarks.js";
import { runNames } from "../../analysis/run-names.js";
import { buildTable, type Table } from "../../analysis/table.js";
import { NO_TIMING, type Timing } from "../../grounding/pass.js";
import { loggedMethod } from "../../methods/registry.js";
import type { StoredRun } from "../../runs/stored-run.js";
import { isInvalid } from "../../runs/validity.js";
import { percentiles } from "../../scoring/percentiles.js";
import { type Banding, BY_CONFIDENCE, BY_SIZE, bandedChart } from "../charts/banded.js";
import type { Format } from "../charts/figure.js";
import { lineChart } from "../charts/line-chart.js";
import { drawnPart, groupSeries, isColouredByBenchmark } from "../charts/series.js";
import { ON_PAGE } from "../charts/styles.js";
import { tablePlot } from "../plots.js";
import {
  accuracyRows,
  categoryRows,
  groupRows,
  hitsRows,
  passRows,
  refusalLine,
  responseLines,
} from "../score-text.js";
import { headings, listNotes, publishedRows, rowCells } from "../table-text.js";
import { Html, html, htmlTable } from "./html.js";
import { CHART_WIDTHS, OVERVIEW_STYLE } from "./overview-style.js";

/** On a phone, more figures than this go into a second line. */
const MOST_ACROSS = 4;
/** A longer list of logs is folded away, since it would push the charts and samples far down. */
const MOST_LISTED = 10;

/** The style shows the drawing that fits. Only a chart of several panels has use for the full width. */
async function chart(draw: (format: Format) => Promise<string>, hasPanels: boolean): Promise<Html> {
  const sizes = Object.entries(CHART_WIDTHS).filter(([size]) => hasPanels || size !== "full");
  const drawings = sizes.map(
    async ([size, width]) =>
      html`<div class="${size}">${new Html(await draw({ width, margin: 1, theme: ON_PAGE }))}</div>`,
  );
  return html`<figure>${await Promise.all(drawings)}</figure>`;
}

async function bandedSection(table: Table, runs: readonly StoredRun[], banding: Banding): Promise<Html> {
  const banded = bandedChart(table, runs, banding);
  const content = banded
    ? await chart((format) => lineChart(banded, format), banded.panels.length > 1)
    : html`<p class="quiet">${runs.every(isInvalid) ? "Invalid runs are not drawn." : "These logs do not record it."}</p>`;
  return html`<section><h2>By ${banding.name}</h2>${content}</section>`;
}

async function accuracySection(table: Table): Promise<Html> {
  const shown = (text: string, isBest: boolean): Html =>
    isBest ? html`<strong class="best">${text}</strong>` : html`${text}`;
  const rows = [headings(table), ...table.rows.map((row) => rowCells(row, shown))];
  const across = Math.min(MOST_ACROSS, table.benchmarks.length + 1);
  const notes = listNotes(table).map((note) => html`<li>${note}</li>`);
  const published = publishedRows(table);
  const hasPanels = table.benchmarks.length > 1 && !isColouredByBenchmark(groupSeries(drawnPart(table)));
  return html`<div class="columns"><div>
    <div class="figures" style="--across: ${across}">${htmlTable(rows)}</div>
    ${notes.length > 0 && html`<ul class="notes quiet">${notes}</ul>`}</div>
    ${table.rows.length > 1 && (await chart((format) => tablePlot(table, format), hasPanels))}</div>
    ${published.length > 0 && html`<h3>Beside the published figures</h3><div class="figures published" style="--across: 3">${htmlTable(published)}</div>`}`;
}

function latencyRows({ samples }: StoredRun): string[][] {
  const stages = (Object.keys(NO_TIMING) as (keyof Timing)[]).filter((stage) =>
    samples.some(({ timing_ms }) => timing_ms?.[stage]),
  );
  const rows = stages.map((stage) => {
    const figures = percentiles(samples.map(({ timing_ms }) => timing_ms?.[stage] ?? 0));
    return [stage.replace("_", " "), ...Object.values(figures).map((ms) => ms.toFixed(1))];
  });
  return rows.length > 0 ? [["Latency, ms", "p50", "p90", "p99", "max"], ...rows] : [];
}

function runDetails(run: StoredRun, title: string, open: boolean): Html {
  const statistics = computeStatistics(run);
  const failed = run.log.failed.map(({ id, cause }) => [id, cause]);
  const findings = findingLines(run).map((line) => html`<li>${line}</li>`);
  return html`<details ${open && "open"}><summary>${title}${isInvalid(run) && " (invalid)"}</summary>
    ${findings.length > 0 && html`<ul class="findings">${findings}</ul>`}<div class="columns">
    <div>${htmlTable([["", "accuracy", "95% interval"], ...accuracyRows(statistics, loggedMethod(run.log.metadata)?.name)])}<p>${[refusalLine(statistics), ...responseLines(statistics.responses)].filter(Boolean).map((line) => html`${line}<br>`)}</p></div>
    ${htmlTable(hitsRows(statistics.sampling))}${htmlTable(passRows(statistics))}${htmlTable(groupRows(statistics))}${htmlTable(categoryRows(statistics))}${htmlTable(latencyRows(run))}
    ${failed.length > 0 && htmlTable([["Could not be run", "cause"], ...failed])}
  </div></details>`;
}

/** The overview is the part of the page that needs no script. */
export async function overview(runs: readonly StoredRun[]): Promise<Html> {
  const table = buildTable(runs);
  const names = runNames(runs);
  const order = table.rows.flatMap(({ cells }) => cells.map((cell) => cell?.log));
  const details = sort(runs.entries(), ([, { path }]) => order.indexOf(path)).map(([at, run]) =>
    runDetails(run, `${names[at]} on ${run.benchmark}`, runs.length === 1),
  );
  const logs =
    runs.length > MOST_LISTED
      ? html`<details class="logs"><summary><h3>Each of the ${runs.length} logs</h3></summary>${details}</details>`
      : html`${runs.length > 1 && html`<h3>Each log</h3>`}${details}`;
  return html`<style>${new Html(OVERVIEW_STYLE)}</style><div class="overview">
    <section><h2>Accuracy</h2>${await accuracySection(table)}${logs}</section>
    <div class="columns">${await bandedSection(table, runs, BY_SIZE)}${await bandedSection(table, runs, BY_CONFIDENCE)}</div>
  </div>`;
}
