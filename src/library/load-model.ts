/// <reference lib="esnext.disposable" preserve="true" />

import type { z } from "zod";
import type { LocateOptions } from "../commands/locate/call-settings.js";
import { type Location, Locator } from "../commands/locate/locator.js";
import { type Hooks, withHooks } from "../eval/events.js";
import { ROWS_MODE } from "../grounding/prompt-modes.js";
import { parseOptions } from "../options/parse.js";
import { pickSampling } from "../options/sampling.js";
import { loadOptions, locateOptions } from "../options/schemas.js";
import { missingPrompt, parseAccepted, resolveSettings } from "../options/settings.js";
import { checkOptionsObject } from "../support/arguments.js";
import { GelatoError } from "../support/errors.js";
import { Findings } from "../support/findings.js";

export type LoadModelOptions = z.input<typeof loadOptions> & Hooks;

/** A checkpoint that stays loaded. While it is idle, it does not keep the process alive. */
export interface Model extends AsyncDisposable {
  /** Where to click. `image` is a path or the file's bytes. Concurrent calls are batched together. */
  locate(image: string | Uint8Array, instruction: string, options?: LocateOptions): Promise<Location>;
  /** Ends its processes. Calls that are pending reject with ABORTED. */
  close(): Promise<void>;
}

const CALL_OPTIONS = ["signal", "region", ...Object.keys(locateOptions.shape)];

const locators = new WeakMap<WeakKey, Locator>();

export function loadModel(options: LoadModelOptions): Promise<Model> {
  return withHooks(options, async (given, hooks) => {
    const findings = new Findings(hooks.notify, parseAccepted(given));
    const watcher = { ...hooks, notify: findings.notify };
    // A seed also serves the calls that bring a temperature of their own, so it is never idle here.
    const { seed, ...others } = given;
    parseOptions(locateOptions, { seed });
    const settings = await resolveSettings(loadOptions, others, watcher.notify);
    if (settings.promptMode === ROWS_MODE) throw missingPrompt(settings.model);
    const locator = await Locator.load(settings, pickSampling(given), findings, watcher);
    const model: Model = {
      async locate(image, instruction, call = {}) {
        const fixed = Object.keys(call ?? {}).find((name) => name in loadOptions.shape && !CALL_OPTIONS.includes(name));
        if (fixed) throw new GelatoError("INVALID_OPTION", `A call cannot change "${fixed}". Give it to loadModel.`);
        checkOptionsObject(call, CALL_OPTIONS);
        return locator.locate(image, instruction, call);
      },
      close: () => locator.close(),
      [Symbol.asyncDispose]: () => locator.close(),
    };
    locators.set(model, locator);
    return model;
  });
}

export function findLocator(model: unknown): Locator | undefined {
  return locators.get(model as WeakKey);
}
