/** The page's script: turns keys and clicks into addresses, and keeps the browser's history. */
import { type Address, type Field, formatHash, parseAddress } from "./address.js";
import { byId, notice } from "./dom.js";
import { render } from "./render.js";
import { type Selection, select } from "./selection.js";
import { toggleFullSize, viewer } from "./viewer.js";

const [results, box] = [byId("results"), byId<HTMLInputElement>("text")];
const LETTER_STEPS: Record<string, number> = { n: 1, p: -1 };
const CONTROL_STEPS: Record<string, number> = { PageDown: 1, PageUp: -1 };

let current: Selection;
/** Whether the history's last entry is the search that is being typed. */
let isTyping = false;

/** Each entry of the history knows the address of the one before it. */
function go(changes: Partial<Address>, how: "push" | "replace" = "push"): void {
  const from = formatHash(current.address);
  current = select({ ...current.address, ...changes });
  const to = formatHash(current.address);
  if (how === "replace") history.replaceState(history.state, "", to);
  else if (to !== from) history.pushState({ from }, "", to);
  isTyping = false;
  notice("stale", "");
  render(current);
}

function followAddress(): void {
  const wanted = parseAddress(location.hash);
  current = select(wanted);
  isTyping = false;
  const lost = current.dropped.map((field) => `${field} “${wanted[field]}”`).join(", ");
  notice("stale", lost && `The address names what is not here, so that part is ignored: ${lost}.`);
  render(current);
}

function turnPage(step: number): void {
  const page = current.page + step;
  if (page < 1 || page > current.pages) return;
  go({ page: String(page) });
  if (!document.activeElement?.closest("#previous, #next")) results.focus({ preventScroll: true });
  results.scrollIntoView();
}

function stepSample(step: number): void {
  const position = current.open ? current.found.indexOf(current.open) : -1;
  const next = position >= 0 && current.found[position + step];
  if (next) go({ sample: next.id }, "replace");
}

/** Where Back leads to the same cards, closing is going back, and leaves no entry behind. */
function closeSample(): void {
  if (!current.open) return;
  const closed = { ...current.address, sample: "" };
  if (history.state?.from !== formatHash(closed)) {
    go(closed, "replace");
    results.focus();
    return;
  }
  current = select(closed);
  render(current);
  history.back();
}

function onInput({ target }: Event): void {
  const { id, value } = target as HTMLInputElement | HTMLSelectElement;
  const { a, b } = current.address;
  // To pick one side's log for the other swaps them.
  const swapped = (id === "a" && value === b) || (id === "b" && value === a) ? { a: b, b: a } : {};
  go({ ...swapped, [id as Field]: value, page: "" }, target === box && isTyping ? "replace" : "push");
  isTyping = target === box;
}

/** Gives what a key does where it was pressed, unless the key is the browser's. */
function findAction({ key, target }: KeyboardEvent): (() => void) | undefined {
  const letter = key.toLowerCase();
  if (viewer.open) {
    const step = LETTER_STEPS[letter];
    return step ? () => stepSample(step) : letter === "f" ? toggleFullSize : undefined;
  }
  const isInControl = (target as Element).matches("input, select");
  const step = (isInControl && CONTROL_STEPS[key]) || (target !== box && LETTER_STEPS[letter]);
  if (step) return () => turnPage(step);
  if (target === box) return key === "Enter" || key === "Escape" ? goToResults : undefined;
  return key === "/" ? enterBox : undefined;
}

function enterBox(): void {
  box.focus();
  box.select();
}

function goToResults(): void {
  results.focus({ preventScroll: true });
  byId("filters").scrollIntoView();
}

for (const form of [byId("logs"), byId("filters")]) {
  form.addEventListener("input", onInput);
  form.addEventListener("submit", (event) => event.preventDefault());
}
box.addEventListener("blur", () => {
  isTyping = false;
});
for (const [name, step] of Object.entries({ previous: -1, next: 1 })) {
  for (const id of [name, `${name}-foot`]) byId(id).addEventListener("click", () => turnPage(step));
  byId(`viewer-${name}`).addEventListener("click", () => stepSample(step));
}
byId("to-samples").addEventListener("click", () => {
  byId("a").focus({ preventScroll: true });
  byId("samples").scrollIntoView();
});
byId("close").addEventListener("click", closeSample);
viewer.addEventListener("click", ({ target }) => target === viewer && closeSample());
viewer.addEventListener("close", () => viewer.open || closeSample());
byId("samples").addEventListener("click", (event) => {
  const link = (event.target as Element).closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  go(parseAddress(link.hash));
  if (!link.isConnected) goToResults();
});
document.addEventListener("keydown", (event) => {
  const action = event.ctrlKey || event.metaKey || event.altKey || event.isComposing ? undefined : findAction(event);
  if (!action) return;
  event.preventDefault();
  action();
});
window.addEventListener("popstate", followAddress);

followAddress();
// After a reload or Back, the browser restores the place by itself.
const [arrival] = performance.getEntriesByType("navigation") as PerformanceNavigationTiming[];
if (location.hash.length > 1 && arrival?.type === "navigate") byId("samples").scrollIntoView();
