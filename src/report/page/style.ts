export const STYLE = `
:root { color-scheme: light dark; --page: #fff; --ink: #1b1f24; --quiet: #59636e; --line: #d1d9e0; --panel: #f6f8fa;
  --hit: #1a7f37; --miss: #cf222e; }
@media (prefers-color-scheme: dark) {
  :root { --page: #0d1117; --ink: #e6edf3; --quiet: #9198a1; --line: #3d444d; --panel: #161b22; --hit: #3fb950; --miss: #ff7b72; }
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
th:first-child { text-align: left; white-space: normal; } tbody th { font-weight: inherit; } .best { font-weight: 700; }
summary { cursor: pointer; padding: .2rem 0; }
form, nav { display: flex; flex-wrap: wrap; gap: .5rem 1rem; align-items: center; margin: .75rem 0; }
select, input, button { font: inherit; max-width: 22rem; }
#cards { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 34rem), 1fr)); gap: 1rem; }
article { background: var(--panel); border: 1px solid var(--line); border-radius: 8px; padding: .75rem; overflow-wrap: anywhere; }
article h3 { font-size: 1rem; margin: 0 0 .5rem; } article p { margin: .35rem 0 0; }
article code { white-space: pre-wrap; } .hit { color: var(--hit); } .miss { color: var(--miss); }
.views { display: grid; grid-template-columns: 2fr 1fr; gap: .5rem; align-items: start; }
.view { display: block; overflow: hidden; background: var(--line); }
.view svg { display: block; width: 100%; }
.view svg * { vector-effect: non-scaling-stroke; fill: none; }
.halo { stroke: #000; stroke-width: 4; } .target { stroke: #00e676; stroke-width: 2; }
.click-0 { stroke: #ff4081; stroke-width: 2; } .click-1 { stroke: #40c4ff; stroke-width: 2; }
`;
