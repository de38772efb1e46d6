import { audit } from "../../commands/results.js";
import { auditText } from "../../report/audit-text.js";
import type { Call } from "../catalog.js";
import { terminalWatcher } from "../progress.js";
import { show } from "../terminal.js";

export async function run({ operands, options, own }: Call<"audit">): Promise<number> {
  show(own, await audit(operands, { ...options, onEvent: terminalWatcher().onEvent }), auditText);
  return 0;
}
