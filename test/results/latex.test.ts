import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { findProgram } from "../../src/engine/setup/system.js";
import { scratch, scratchFile, testWithData } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { madeLog, published } from "../helpers/logs";

const hasPackages = spawnSync("kpsewhich", ["booktabs.sty", "geometry.sty", "lmodern.sty"]).status === 0;
const withLatex = hasPackages && findProgram("pdflatex") && findProgram("pdftotext") ? describe : describe.skip;
// Without Latin Modern, T1 is set in bitmap fonts, whose text cannot be read back.
const T1 = "\\usepackage[T1]{fontenc}\\usepackage{lmodern}";

const verdicts = (correct, total = 40) => Array.from({ length: total }, (_, index) => index < correct);
const latexOf = (logs) => {
  const paths = logs.map((log) => (typeof log === "string" ? log : scratchFile("log.json", log)));
  return cliInProcess(["table", ...paths, "--format", "latex"]);
};
const withNotes = (log, notes) => ({ ...log, metadata: { ...log.metadata, notes } });

/** The lines of the PDF that pdflatex makes of it. */
function typeset(latex, preamble = "") {
  const cwd = scratch();
  const document = `\\documentclass{article}\\usepackage{booktabs}\\usepackage[a3paper,landscape]{geometry}${preamble}
\\pagestyle{empty}\\begin{document}\\begin{table}\\centering\\input{table}\\end{table}\\end{document}`;
  writeFileSync(join(cwd, "table.tex"), latex);
  writeFileSync(join(cwd, "paper.tex"), document);
  const options = { cwd, encoding: "utf8", stdio: "pipe", env: { ...process.env, TEXMFVAR: cwd } };
  execFileSync("pdflatex", ["-halt-on-error", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"], options);
  expect(readFileSync(join(cwd, "paper.log"), "latin1")).not.toMatch(/Missing character/);
  const text = execFileSync("pdftotext", ["-layout", "paper.pdf", "-"], options).normalize("NFC");
  return text
    .split("\n")
    .map((line) => line.trim().replace(/\s+/g, " "))
    .filter(Boolean);
}

test("the best figures are bold, and ties and partial runs are marked as in Markdown, and notes go to stderr", async () => {
  const { status, stdout, stderr } = await latexOf([
    withNotes(madeLog(verdicts(30), { model: "best" }), ["It fell back to 50% of the batch"]),
    madeLog(verdicts(29), { model: "tied" }),
    madeLog(verdicts(4), { model: "worse" }),
    { ...madeLog(verdicts(5, 5), { model: "partial" }), official: null },
  ]);
  expect([status, stderr.trim()]).toEqual([0, "best: Note (earlier-note): It fell back to 50% of the batch."]);
  expect(stdout).not.toContain("fell back");
  expect(stdout).toContain(String.raw`% Needs \usepackage{booktabs}
\begin{tabular}{lrr}
  \toprule
  Model & made & Average \\
  \midrule
  best & \textbf{75.00\%} & \textbf{75.00\%} \\
  tied & 72.50\% & 72.50\% $\approx$ \\
  worse & 10.00\% & 10.00\% \\
  partial & 100.00\% $\dagger$ & 100.00\% $\dagger$ \\
  \bottomrule
\end{tabular}`);
  for (const note of ["$\\approx$ Not shown to be worse", "$\\dagger$ Over the evaluated"])
    expect(stdout).toContain(`{\\footnotesize ${note}`);
});

withLatex("with pdflatex", () => {
  // Each name, and how it should read where that differs.
  const NAMES = [
    ["[2pt] first"],
    ["*starred"],
    [" [1em] spaced", "[1em] spaced"],
    ["a&b #1 50% $x$ {c}} d"],
    ["\\input{secret} \\\\ \\end{tabular}"],
    ["a--b---c <<d>> e,,f g|h"],
    ['say "hi"'],
    ["tab\tnew\n\nline\u001b[0m\0end", "tab new line [0m end"],
    ["模型-7B 🙂", "[U+6A21][U+578B]-7B [U+1F642]"],
    ["a\u202eb ą", "a[U+202E]b [U+0105]"],
  ];
  const logsOf = (names) => names.map((model, index) => madeLog(verdicts(index === 3 ? 40 : 0), { model }));

  test.each([
    ["default", ""],
    ["T1", T1],
  ])("hostile names read as they were written, in the %s encoding", async (_, preamble) => {
    const { stdout, stderr } = await latexOf(logsOf(NAMES.map(([name]) => name)));
    expect(stdout).toMatch(/^[\n -~]*$/);
    expect(stderr).toContain("\\newcommand{\\gelatochar}");
    const bare = (text) => text.replaceAll(" ", "");
    const rows = NAMES.map(([name, read = name], index) => read + (index === 3 ? "100.00%" : "0.00%").repeat(2));
    expect(typeset(stdout, preamble).map(bare)).toEqual(["Model made Average", ...rows].map(bare));
  });

  test("every ASCII character survives in a heading", async () => {
    const all = String.fromCharCode(...Array.from({ length: 94 }, (_, index) => 33 + index));
    const text = `${all}^^41!\`?\`''`;
    const { stdout } = await latexOf([madeLog([1], { dataset: text })]);
    // An apostrophe is set as a typographer's.
    const lines = typeset(stdout, T1).map((line) => line.replaceAll(" ", "").replaceAll("’", "'"));
    expect(lines[0]).toBe(`Model${text}Average`);
    expect(typeset(stdout).join()).not.toMatch(/[¡¿”–]/);
  });

  test("accents are kept, however they were composed", async () => {
    const { stdout, stderr } = await latexOf(logsOf(["Müller-café-Straße", "Gödel-señor".normalize("NFD")]));
    expect(stderr).toBe("");
    expect(typeset(stdout).map((line) => line.split(" ")[0])).toEqual([
      "Model",
      "Müller-café-Straße",
      "Gödel-señor",
      "≈",
    ]);
  });

  testWithData("the published logs' table has its published figures below it", async () => {
    const { stdout } = await latexOf(["screenspot-pro-gelato-30b", "screenspot-pro-gta1-7b-2507"].map(published));
    expect(typeset(stdout)).toEqual(
      expect.arrayContaining([
        "GTA1-7B 49.72% 49.72%",
        expect.stringMatching(/^global.step.84 63.88% 63.88%$/),
        expect.stringMatching(/^GTA1-7B ScreenSpot-Pro 49.72% 50.10% −0.38 GTA1/),
      ]),
    );
  });
});
