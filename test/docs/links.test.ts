// @quick
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { readJson } from "../helpers/files";
import { listPages } from "../helpers/manual";

const PAGES = ["README.md", "CHANGELOG.md", ...listPages("docs")];
const read = (path) => readFileSync(path, "utf8");

const listAnchors = (page) =>
  read(page)
    .match(/(?<=^#+ ).*/gm)
    .map((title) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
const resolves = (path, anchor) => existsSync(path) && (!anchor || listAnchors(path).includes(anchor));

test("every link, path and npm script in the manual exists", () => {
  const { scripts } = readJson("package.json");
  const broken = PAGES.flatMap((page) => {
    const links = [...read(page).matchAll(/\]\(([^)#]*)(?:#([^)]+))?\)/g)].filter(
      ([, path, anchor]) => !resolves(path ? join(dirname(page), path) : page, anchor),
    );
    const paths = read(page).match(/(?<=[` ])(src|native|test|scripts|toy|docs|examples)\/[\w./-]*\w/g) ?? [];
    const names = read(page).match(/(?<=npm run )[\w:-]+/g) ?? [];
    return [
      ...links.map(([link]) => link),
      ...paths.filter((path) => !existsSync(path)),
      ...names.filter((name) => !(name in scripts)),
    ].map((what) => `${page}: ${what}`);
  });
  expect(broken).toEqual([]);
});

test("the README links to every page", () => {
  expect(listPages("docs").filter((page) => !read("README.md").includes(`(${page})`))).toEqual([]);
});

test("every page that a message or a comment names exists", () => {
  const sources = ["src", "native", "scripts", "examples", ".ci"].flatMap((folder) =>
    readdirSync(folder, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile() && !entry.name.endsWith(".pyc"))
      .map((entry) => join(entry.parentPath, entry.name)),
  );
  const mentions = sources.flatMap((source) =>
    [...read(source).matchAll(/(docs\/[\w/-]+\.md)(?:#([\w-]+))?/g)].map(([, path, anchor]) => [source, path, anchor]),
  );
  expect(mentions).not.toEqual([]);
  expect(mentions.filter(([, path, anchor]) => !resolves(path, anchor))).toEqual([]);
});

test("every flag that the manual names is in the reference of flags", () => {
  // These belong to other programs, and to our scripts.
  const foreign =
    /^--(allow-build|disable-wasm.*|ntasks.*|nnodes|node-rank|master-.*|no-python|log|python|peer-dtype|library|runs|loading|sync-tensorboard)$/;
  const known = new Set(read("docs/reference/flags.md").match(/--[a-z][a-z-]*/g));
  const isKnown = (flag) => known.has(flag) || known.has(flag.replace("--no-", "--")) || foreign.test(flag);
  const unknown = PAGES.filter((page) => page !== "CHANGELOG.md").flatMap((page) =>
    (read(page).match(/(?<![\w-])--[a-z][a-z-]*/g) ?? []).filter((flag) => !isKnown(flag)).map((flag) => [page, flag]),
  );
  expect(unknown).toEqual([]);
});

test("the library's reference has every error code", () => {
  const codes = read("src/support/errors.ts").match(/(?<=\| ")[A-Z_]+/g);
  expect(codes.filter((code) => !read("docs/reference/library.md").includes(`\`${code}\``))).toEqual([]);
});
