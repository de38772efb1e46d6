/// <reference lib="esnext.disposable" preserve="true" />

import type { z } from "zod";
import { type Hooks, withHooks } from "../eval/events.js";
import { loadOptions } from "../options/schemas.js";
import { resolveSettings } from "../options/settings.js";
import { checkOptionsObject } from "../support/arguments.js";
import { type Location, Locator } from "./locator.js";

export type LoadModelOptions = z.input<typeof loadOptions> & Hooks;

/** A checkpoint that stays loaded. While it is idle, it does not keep the process alive. */
export interface Model extends AsyncDisposable {
  /** Where to click. `image` is a path or the file's bytes. Concurrent calls are batched together. */
  locate(image: string | Uint8Array, instruction: string, options?: { signal?: AbortSignal }): Promise<Location>;
  /** Ends its processes. Calls that are pending reject with ABORTED. */
  close(): Promise<void>;
}

const locators = new WeakMap<object, Locator>();

export function loadModel(options: LoadModelOptions): Promise<Model> {
  return withHooks(options, async (given, watcher) => {
    const locator = await Locator.load(await resolveSettings(loadOptions, given, watcher.notify), watcher);
    const model: Model = {
      async locate(image, instruction, call = {}) {
        checkOptionsObject(call, ["signal"]);
        return locator.locate(image, instruction, call.signal);
      },
      close: () => locator.close(),
      [Symbol.asyncDispose]: () => locator.close(),
    };
    locators.set(model, locator);
    return model;
  });
}

export function locatorOf(model: unknown): Locator | undefined {
  return locators.get(Object(model));
}
