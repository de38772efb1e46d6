// @quick
import { Journal } from "../../src/runs/journal.js";
import { ResultStore } from "../../src/runs/result-store.js";
import { IdMap } from "../../src/support/id-map.js";
import { readJson, scratch } from "../helpers/files";

test("an IdMap holds what a Map does, through many doublings", () => {
  const [ours, theirs] = [new IdMap(), new Map()];
  const idAt = (index) => (index === 0 ? "" : `row-${index % 7001}`);
  for (let index = 0; index < 10_000; index += 1)
    for (const map of [ours, theirs]) map.set(idAt(index), index * 2 ** 33);
  const asked = [...theirs.keys(), "absent", "row-7001"];
  expect(asked.map((id) => ours.get(id))).toEqual(asked.map((id) => theirs.get(id)));
  expect([ours.size, ours.has(""), ours.has("absent")]).toEqual([7002, true, false]);
});

const [STORED] = readJson("test/fixtures/format-1/log.json").sample_results;
const entry = (id, more = {}, benchmark = 0) => ({ benchmark, result: { ...STORED, id, is_correct: true, ...more } });

test.each([
  ["in memory", () => new ResultStore()],
  ["in a temporary file", () => ResultStore.temporary()],
])("a store %s gives each sample's latest result, in the order of enlisting", async (_, makeStore) => {
  const store = makeStore();
  for (const id of ["a", "b", "c", "never"]) store.enlist(id);
  const entries = [entry("c"), entry("a"), entry("b"), entry("a", { is_correct: false }), entry("a", {}, 1)];
  for (const one of entries) store.append(one);
  store.delete("b");
  expect([store.get("a"), store.get("a", 1), store.has("b")]).toEqual([entries[3], entries[4], false]);
  expect([[...store.results()], store.list()]).toEqual(Array(2).fill([entries[3].result, entries[0].result]));
  expect(store.tally).toEqual({ correct: 2, total: 3 });
  await store.close();
});

test("long answers leave memory, and read, copy and change like any other once the journal is gone", async () => {
  const store = new ResultStore(await Journal.create(scratch(), { annotations: [] }));
  const entries = Array.from({ length: 20 }, (_, id) => entry(`${id}`, { response: `${id}é`.repeat(700_000) }));
  for (const one of entries) store.append(one);
  const [first, ...others] = store.list();
  await store.close(true);
  const last = others.at(-1);
  const getters = [first, last].map((one) => typeof Object.getOwnPropertyDescriptor(one, "response").get);
  expect(getters).toEqual(["undefined", "function"]);
  for (const copy of [last, structuredClone(last)])
    expect(JSON.stringify(copy) === JSON.stringify(entries[19].result)).toBe(true);
  last.response = "other";
  expect(last.response).toBe("other");
});
