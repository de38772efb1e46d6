import { flagName } from "../options/flags.js";
import { HARMLESS_PARAMETER } from "../support/http.js";
import { quoted } from "../support/shell.js";

const QUERY_VARIABLE = "ENDPOINT_QUERY";

/** Gives the address as a shell word. A variable stands for the `hidden` parameters, and stops the command if it is unset. */
function spellEndpoint(address: string): { word: string; hidden: string[] } {
  const [, base = "", query = ""] = /^([^?#]*)\??([^#]*)/.exec(address) ?? [];
  const parameters = query.split("&").filter(Boolean);
  const shown = parameters.filter((parameter) => HARMLESS_PARAMETER.test(parameter));
  const hidden = parameters
    .filter((one) => !shown.includes(one))
    .map((one) => `${/^[\w.-]+=(?!=|$)/.exec(one) ?? ""}…`);
  const start = base.replace(/^([^/]*\/\/)?[^/]*@/, "$1") + (parameters.length > 0 ? "?" : "");
  if (hidden.length === 0) return { word: quoted(start + shown.join("&")), hidden };
  return { word: `${quoted(start + [...shown, ""].join("&"))}"\${${QUERY_VARIABLE}:?}"`, hidden };
}

function spellWords(name: string, value: unknown): string[] {
  const flag = flagName(name);
  if (value === undefined) return [];
  // A switch that is off may be overriding a preset.
  if (typeof value === "boolean") return [`--${value ? "" : "no-"}${flag}`];
  if (name === "endpoint") return [`--${flag}`, spellEndpoint(String(value)).word];
  return [value].flat().flatMap((item) => {
    const text = String(item);
    return (text.startsWith("-") ? [`--${flag}=${text}`] : [`--${flag}`, text]).map(quoted);
  });
}

/** Says how to go on with the run that has these options. The program is spelt as this one was started. */
export function resumeAdvice({ resume: _, ...options }: Record<string, unknown>): string {
  const { npm_lifecycle_event: script, npm_package_name: owner } = process.env;
  const program = script === "start" && owner === "gelato-eval" ? "npm start --" : "gelato-eval";
  const words = Object.entries(options).flatMap(([name, value]) => spellWords(name, value));
  const { hidden } = spellEndpoint(String(options.endpoint ?? ""));
  const first =
    hidden.length > 0
      ? ` The endpoint's query may hold a key, so first fill in and run:\n  ${QUERY_VARIABLE}='${hidden.join("&")}'\n`
      : " ";
  return `Finished samples are kept.${first}To go on, run:\n  ${[program, ...words, "--resume"].join(" ")}`;
}
