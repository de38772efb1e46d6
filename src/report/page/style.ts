export const STYLE = `
:root { color-scheme: light dark; --page: #fff; --ink: #1b1f24; --quiet: #59636e; --line: #d1d9e0; --panel: #f6f8fa;
  --hit: #1a7f37; --miss: #cf222e; --edge: #afb8c1; --link: #0969da; --note: #fff8c5; --blank: #e4e8ec; }
@media (prefers-color-scheme: dark) {
  :root { --page: #0d1117; --ink: #e6edf3; --quiet: #9198a1; --line: #3d444d; --panel: #161b22; --hit: #3fb950; --miss: #ff7b72;
    --edge: #4d555f; --link: #58a6ff; --note: #342a10; --blank: #2a313a; }
}
body { font: 15px/1.45 system-ui, sans-serif; background: var(--page); color: var(--ink); margin: 0 auto; padding: 1rem 1.5rem;
  max-width: 90rem; }
h1 { font-size: 1.5rem; } h2 { font-size: 1.15rem; margin: 1.5rem 0 .5rem; }
:focus-visible { outline: 2px solid #0089d6; outline-offset: 2px; }
[hidden] { display: none !important; }
.quiet { color: var(--quiet); font-size: .9em; }
.columns { display: flex; flex-wrap: wrap; gap: 0 2.5rem; align-items: start; }
.columns > * { max-width: 100%; } .scroll { overflow-x: auto; margin: .5rem 0; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem .7rem; border-bottom: 1px solid var(--line); text-align: right; white-space: nowrap; }
th:first-child { text-align: left; white-space: normal; } tbody th { font-weight: inherit; }
summary { cursor: pointer; padding: .2rem 0; }
button, select, input { font: inherit; color: inherit; background: var(--page); border: 1px solid var(--edge); border-radius: 6px;
  box-sizing: border-box; height: 2.25rem; padding: 0 .6rem; }
button { background: var(--panel); padding: 0 .9rem; cursor: pointer; white-space: nowrap; }
button:hover { border-color: var(--quiet); } button[aria-pressed=true] { background: var(--ink); color: var(--page); }
button[aria-disabled=true] { opacity: .45; cursor: default; }
a { color: var(--link); }
kbd { font: .9em ui-monospace, monospace; border: 1px solid var(--line); border-radius: 4px; padding: 0 .3em; }
.bar, nav { display: flex; flex-wrap: wrap; gap: .5rem; align-items: center; }
.bar { justify-content: space-between; column-gap: 1.5rem; } .bar h1, .bar p { margin: 0; }
nav { padding: .75rem 0; } nav > span { margin-left: .35rem; font-variant-numeric: tabular-nums; } nav span span { display: inline-block; }
.notice { background: var(--note); border-left: 3px solid #d4a72c; border-radius: 4px; padding: .5rem .75rem; margin: .75rem 0 0;
  white-space: pre-line; }

#samples { margin-top: 1.5rem; border-top: 1px solid var(--line); } #samples, dialog { overflow-wrap: anywhere; }
#samples h2 { margin-top: 1rem; }
form { display: flex; flex-wrap: wrap; gap: .6rem .75rem; margin-top: .75rem; scroll-margin-top: .75rem; }
label { display: flex; flex-direction: column; gap: .25rem; flex: 1 1 9rem; min-width: 0; max-width: 16rem; }
label > span { color: var(--quiet); font-size: .9em; height: 1.35rem; white-space: nowrap; }
label select, label input { width: 100%; text-overflow: ellipsis; }
#a-label, #b-label, #text-label { flex: 2 1 16rem; max-width: 44rem; }
#apart { margin: .4rem 0 0; }
.side-A { --side: #ff4081; } .side-B { --side: #40c4ff; }
.side { display: inline-block; width: 1.3rem; border-radius: 50%; background: var(--side); color: #000; text-align: center;
  font-size: .8rem; line-height: 1.3rem; font-weight: 700; }

#comparison { display: flex; flex-wrap: wrap; gap: .6rem 2rem; align-items: start; margin-top: .75rem; padding: .75rem 1rem;
  background: var(--panel); border: 1px solid var(--line); border-radius: 8px; font-variant-numeric: tabular-nums; }
#comparison p { margin: 0 0 .25rem; } .margin { font-size: 1.05rem; } .outcome { flex: 3 1 24rem; }
.cells { flex: 2 1 28rem; display: grid; grid-template-columns: repeat(4, 1fr); gap: .5rem; }
.cell { padding: .5rem; border: 1px solid var(--edge); border-radius: 6px; background: var(--page); color: var(--quiet);
  font-size: .9em; text-align: center; text-decoration: none; }
.cell strong { display: block; font-size: 1.25rem; color: var(--link); }
.cell:hover, .cell[aria-current] { border-color: var(--link); box-shadow: inset 0 0 0 1px var(--link); }
.remarks { flex: 1 1 100%; border-top: 1px solid var(--line); padding-top: .6rem; } 
.remarks:first-child { border: 0; padding: 0; } #comparison > div > p:last-child { margin: 0; }

/* As tall as the window, so that the top of even a short page of cards can be scrolled to. */
#results { min-height: 100vh; outline: none; }
#cards { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 34rem), 1fr)); gap: 1rem; }
.empty { grid-column: 1 / -1; padding: 2rem 0; text-align: center; color: var(--quiet); }
article { display: grid; grid-template: "title title" auto "whole crops" auto "lines crops" 1fr / minmax(0, 2fr) minmax(0, 1fr);
  gap: .5rem .75rem; align-items: start; background: var(--panel); border: 1px solid var(--line); border-radius: 8px; padding: .75rem; }
article h3 { grid-area: title; font-size: 1rem; margin: 0; max-height: 9em; overflow-y: auto; }
.whole { grid-area: whole; } .lines { grid-area: lines; } .crops { grid-area: crops; display: grid; gap: .4rem; }
.lines p, dialog p { margin: 0 0 .25rem; } .answer { max-height: 12em; overflow-y: auto; }
figure { margin: 0; } article figcaption { color: var(--quiet); font-size: .85em; margin-top: .1rem; }
code, .id { font: .93em ui-monospace, monospace; white-space: pre-wrap; } .id { color: var(--ink); user-select: all; }
span.remark { display: inline-block; } .facts { display: flex; flex-wrap: wrap; gap: 0 1em; align-items: baseline; }
.hit { color: var(--hit); } .miss { color: var(--miss); } .remark { background: var(--note); border-radius: 4px; padding: 0 .3em; }
.view { display: block; cursor: zoom-in; }
.drawing { display: block; width: 100%; aspect-ratio: var(--shape); outline: 1px solid var(--line); }
.whole .drawing { max-width: calc(24rem * var(--shape)); margin: auto; } .whole .drawing, #stage .drawing { overflow: visible; }
.drawing * { vector-effect: non-scaling-stroke; fill: none; }
.drawing .blank { fill: var(--blank); }
.halo { stroke: #000b; stroke-width: 3.5; } .target { stroke: #00e676; stroke-width: 2; }
.ring { stroke: var(--side); stroke-width: 2; } .off circle { stroke-dasharray: 5 3.4; }
.drawing .centre { fill: var(--side); stroke: #000; stroke-width: 1; }

html:has(dialog[open]) { overflow: hidden; }
dialog { width: calc(100% - 2rem); height: calc(100% - 2rem); max-width: none; max-height: none; box-sizing: border-box; padding: 0;
  background: var(--page); color: inherit; border: 1px solid var(--line); border-radius: 8px; }
dialog[open] { display: flex; flex-direction: column; } dialog::backdrop { background: #000a; }
dialog header, dialog footer { padding: .6rem 1rem; flex: none; } dialog footer { max-height: 30%; overflow-y: auto; }
dialog header { display: flex; flex-wrap: wrap; gap: .5rem 1rem; align-items: center; }
dialog h2 { flex: 1 1 20rem; margin: 0; font-size: 1.05rem; max-height: 6em; overflow-y: auto; }
.buttons { display: flex; gap: .4rem; }
#stage { flex: 1; min-height: 0; display: flex; overflow: auto; container-type: size; padding: 14px; background: var(--panel);
  border-block: 1px solid var(--line); outline: none; }
#stage .drawing { flex: none; margin: auto; width: min(100cqw, 100cqh * var(--shape)); cursor: zoom-in; }
#stage.full .finder { display: none; }
#stage.full .drawing { width: var(--width); cursor: zoom-out; }

@media (max-width: 600px) {
  body { padding: .75rem; }
  label { max-width: none; } #benchmark-label { flex-basis: 100%; }
  select, input { font-size: 16px; } button, select, input { height: 2.5rem; }
  .keys { display: none; } #results .bar { gap: 0; margin-bottom: .5rem; }
  nav { width: 100%; flex-wrap: nowrap; } nav button { padding: 0 .6rem; } nav > span { font-size: .9em; }
  #comparison { padding: .75rem; } .cells { grid-template-columns: 1fr 1fr; }
  article { grid-template: "title" "whole" "crops" "lines" 1fr / minmax(0, 1fr); }
  .crops { grid-template-columns: 1fr 1fr; }
  dialog { width: 100%; height: 100%; border: 0; border-radius: 0; }
  dialog header, dialog footer { padding: .6rem .75rem; } .buttons { flex: 1; } .buttons button { flex: auto; padding: 0; }
}
`;
