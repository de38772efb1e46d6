/** Makes the page show a selection. */
import { counted } from "../../../support/units.js";
import type { PageLog } from "../data.js";
import { type Field, formatHash } from "./address.js";
import { card } from "./cards.js";
import { showComparison } from "./comparison.js";
import { byId, element, fill, notice, setEnabled } from "./dom.js";
import { DATA, SIDES } from "./samples.js";
import { PER_PAGE, type Selection } from "./selection.js";
import { showViewer } from "./viewer.js";

/** The address of the cards that are shown. */
let listed: string | undefined;

function showControls({ address, choices, logs }: Selection): void {
  for (const [field, options] of Object.entries(choices)) {
    const control = byId<HTMLSelectElement>(field);
    const key = JSON.stringify(options);
    if (control.dataset.options !== key) fill(control, ...options.map(([value, text]) => new Option(text, value)));
    control.dataset.options = key;
    control.value = address[field as Field];
    control.title = control.selectedOptions[0]?.text ?? "";
  }
  const box = byId<HTMLInputElement>("text");
  if (box.value !== address.text) box.value = address.text;
  for (const id of ["benchmark-label", "apart"]) byId(id).hidden = DATA.galleries.length < 2;
  byId("b-label").hidden = choices.a?.length === 1;
  byId("verdict-b-label").hidden = logs.length < 2;
}

/** Where both logs took their screenshots from one place, the larger speaks for both. */
function joinWarnings(logs: readonly PageLog[]): string {
  if (new Set(logs.map(({ folder }) => folder)).size === 1)
    return logs.toSorted((a, b) => b.answers.length - a.answers.length).find(({ warning }) => warning)?.warning ?? "";
  return logs.flatMap(({ warning }, side) => (warning ? `${SIDES[side]}: ${warning}` : [])).join("\n");
}

function showCards({ address, logs, samples, found, page, pages }: Selection): void {
  for (const suffix of ["", "-foot"]) {
    const parts = [`${found.length} of ${counted(samples.length, "sample")},`, `page ${page} of ${pages}`];
    fill(byId(`count${suffix}`), ...parts.flatMap((part, at) => [at > 0 && " ", element("span", "", part)]));
    setEnabled(`previous${suffix}`, page > 1);
    setEnabled(`next${suffix}`, page < pages);
  }
  notice("no-images", joinWarnings(logs));
  const folders = new Set(logs.flatMap(({ folder }) => DATA.folders[folder ?? -1]?.path ?? []));
  notice("folders", folders.size > 0 ? `Screenshots from ${[...folders].join(" and ")}` : "");
  byId("unloaded").hidden = true;
  const cards = found.slice((page - 1) * PER_PAGE, page * PER_PAGE).map((sample) => card(sample, address));
  fill(byId("cards"), ...cards, found.length === 0 && element("p", "empty", "No sample passes these filters."));
}

export function render(selection: Selection): void {
  const list = formatHash({ ...selection.address, sample: "" });
  // The cards stay while a sample opens and closes, so that the keyboard's focus returns to its own.
  if (list !== listed) {
    showControls(selection);
    showComparison(selection);
    showCards(selection);
  }
  listed = list;
  showViewer(selection);
}
