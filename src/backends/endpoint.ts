/** A model behind an OpenAI-compatible server. */
import { existsSync } from "node:fs";
import sharp from "sharp";
import { z } from "zod";
import { readModelConfig } from "../architectures/read-config.js";
import { ARCHITECTURES, DEFAULT_FAMILY, FAMILIES, type Family, usualImageFactor } from "../architectures/registry.js";
import { type Fit, fitFor, fittedSize } from "../grounding/image-size.js";
import type { Response } from "../grounding/pass.js";
import { NO_TIMING } from "../grounding/pass.js";
import { fillPrompt, partsOf, splitPrefill } from "../grounding/prompts.js";
import { PRESETS } from "../options/presets.js";
import type { RunSettings } from "../options/settings.js";
import { causeOf, GelatoError, optionError } from "../support/errors.js";
import { sha256 } from "../support/files.js";
import { excerpt, HttpError, isUnreachable, jsonOf, send, withRetries } from "../support/http.js";
import { sum } from "../support/units.js";
import type { Notify, Watcher } from "../support/watcher.js";
import type { BackendFactory, BackendRequest } from "./backend.js";
import { CallBackend, failedCall } from "./calls.js";
import { imageAddon, viewOf } from "./prepare-image.js";

const completion = z.object({
  choices: z.array(
    z.object({
      finish_reason: z.string().nullish(),
      message: z.object({
        content: z.string().nullish(),
        tool_calls: z.array(z.object({ function: z.object({ arguments: z.string() }) })).nullish(),
      }),
    }),
  ),
  usage: z.object({ prompt_tokens: z.number().nullish() }).nullish(),
});

/** What a chat template may add, and the most bytes that a token holds on average. */
const TEMPLATE_TOKENS = 64;
const BYTES_PER_TOKEN = 10;

export async function endpointFactory(
  address: string,
  settings: RunSettings,
  watcher: Watcher,
): Promise<BackendFactory> {
  const { notify } = watcher;
  const url = completionsUrl(address);
  const family = await familyOf(settings, notify);
  const fit = fitFor(usualImageFactor(family), settings.maxPixels);
  const endpoint = url.origin + url.pathname; // a query may hold a key
  return {
    facts: {
      // Without the address, so that a run can be resumed once its server has moved.
      checkpoint_fingerprint: sha256(`${settings.model} ${family}`),
      model_type: family,
      image_factor: fit.factor,
      model_commit: null,
      endpoint,
    },
    resize: (size, name) => fittedSize(size, fit, name),
    async create() {
      await imageAddon(watcher);
      notify(`Asking ${settings.model} at ${endpoint}, ${settings.concurrency} at a time`);
      const client = new Client(url, settings, fit, notify);
      return new CallBackend((request, stop) => client.answer(request, stop), settings.concurrency);
    },
  };
}

function completionsUrl(address: string): URL {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (!url || !/^https?:$/.test(url.protocol))
    throw optionError("--endpoint must be an address such as http://localhost:8000/v1.", "endpoint");
  if (url.username || url.password)
    throw optionError("--endpoint may hold no password. Put the key in OPENAI_API_KEY.", "endpoint");
  url.pathname = `${url.pathname.replace(/(\/chat\/completions)?\/*$/, "") || "/v1"}/chat/completions`;
  return url;
}

async function familyOf({ modelType, preset, model }: RunSettings, notify: Notify): Promise<Family> {
  const config = existsSync(model) ? await readModelConfig(model).catch(() => undefined) : undefined;
  const family = modelType ?? config?.family ?? (preset && PRESETS[preset].family);
  if (family) return family;
  const guess = FAMILIES.find((known) => ARCHITECTURES[known].servedName.test(model)) ?? DEFAULT_FAMILY;
  notify(`Resizing as for ${guess}, to multiples of ${usualImageFactor(guess)}. --model-type changes that.`);
  return guess;
}

interface Picture {
  url: string;
  decode: number;
  resize: number;
}

class Client {
  /** The latest few, since a screenshot's instructions come one after another. */
  private readonly pictures = new Map<string, Promise<Picture>>();
  private readonly said = new Set<string>();

  constructor(
    private readonly url: URL,
    private readonly settings: RunSettings,
    private readonly fit: Fit,
    private readonly notify: Notify,
  ) {}

  async answer(request: BackendRequest, signal: AbortSignal): Promise<Response> {
    const started = performance.now();
    const { model, prompt, maxNewTokens } = this.settings;
    const { url, ...times } = await this.pictureOf(request);
    const messages = fillPrompt(prompt, request.instruction, request.resized);
    const { prefill } = splitPrefill(messages);
    const reply = await this.post(signal, {
      model,
      messages: messages.map(({ role, content }) => ({
        role,
        content:
          typeof content === "string"
            ? content
            : content.map((part) => (part.type === "image" ? { type: "image_url", image_url: { url } } : part)),
      })),
      temperature: 0,
      max_tokens: maxNewTokens,
      stream: false,
      ...(prefill && { continue_final_message: true, add_generation_prompt: false }),
    });
    const textBytes = sum(
      messages.flatMap(partsOf).map((part) => (part.type === "text" ? Buffer.byteLength(part.text) : 0)),
    );
    this.checkTokens(reply.usage?.prompt_tokens, request, textBytes);
    const { content, tool_calls } = reply.choices[0]?.message ?? {};
    const text = (content ?? "") + (tool_calls?.[0]?.function.arguments ?? "");
    return {
      text: text.startsWith(prefill) ? text : prefill + text,
      tokens: [],
      logprobs: [],
      timing: { ...NO_TIMING, ...times, total: performance.now() - started },
    };
  }

  private pictureOf({ image, imageKey, crop, resized }: BackendRequest): Promise<Picture> {
    const encode = async (): Promise<Picture> => {
      const { rgb, decodeMs, resizeMs } = await viewOf(image, { crop, resized });
      const png = await sharp(rgb, { raw: { ...resized, channels: 3 } })
        .png({ compressionLevel: 2 })
        .toBuffer();
      return { url: `data:image/png;base64,${png.toString("base64")}`, decode: decodeMs, resize: resizeMs };
    };
    if (crop) return encode();
    const picture = this.pictures.get(imageKey) ?? encode();
    this.pictures.set(imageKey, picture);
    for (const key of [...this.pictures.keys()].slice(0, -4)) this.pictures.delete(key);
    return picture;
  }

  private async post(signal: AbortSignal, json: object): Promise<z.infer<typeof completion>> {
    const { url } = this;
    const { retries, requestTimeout } = this.settings;
    const token = process.env.OPENAI_API_KEY?.trim();
    const call = {
      json,
      signal,
      timeoutMs: requestTimeout * 1000,
      bearer: token ? { token, origin: url.origin } : undefined,
    };
    try {
      const reply = await withRetries(async () => jsonOf(await send(url, call)), {
        retries,
        signal,
        onRetry: (cause) => this.sayOnce("retry", `Retrying a request, and any others that fail, after: ${cause}`),
      });
      const { data } = completion.safeParse(reply);
      if (!data?.choices.length)
        throw new Error(`the reply is not a chat completion (${excerpt(JSON.stringify(reply), token)})`);
      const reason = data.choices[0]?.finish_reason ?? "";
      if (/^(abort|error|content_filter)/.test(reason)) throw new Error(`the server ended the answer with "${reason}"`);
      return data;
    } catch (error) {
      const fault = `The request to ${url.origin}${url.pathname} failed: ${causeOf(error)}.`;
      const remedy = remedyForAll(error);
      throw remedy ? new GelatoError("ENDPOINT_UNUSABLE", `${fault} ${remedy}`) : failedCall(fault);
    }
  }

  private checkTokens(counted: number | null | undefined, { resized }: BackendRequest, textBytes: number): void {
    const imageTokens = (resized.width * resized.height) / this.fit.factor ** 2;
    const textTokens = (counted ?? 0) - imageTokens;
    if (!counted || (textTokens >= textBytes / BYTES_PER_TOKEN && textTokens <= textBytes + TEMPLATE_TOKENS)) return;
    this.sayOnce(
      "resized",
      `Warning: the server counts ${counted} prompt tokens, but the ${resized.width}x${resized.height} image alone is ` +
        `${imageTokens}. It seems to have resized the image again, which shifts answers in pixels. ` +
        "Give it the same pixel budget as --max-pixels, and check --model-type.",
    );
  }

  private sayOnce(subject: string, message: string): void {
    if (!this.said.has(subject)) this.notify(message);
    this.said.add(subject);
  }
}

/** For a failure that every other request would meet too. */
function remedyForAll(error: unknown): string | undefined {
  const status = error instanceof HttpError ? error.status : 0;
  if (status === 401 || status === 403) return "Set OPENAI_API_KEY to a key that it accepts.";
  if (status === 404 || status === 405) return "Check --endpoint, and that --model is the name that it serves.";
  return isUnreachable(error) ? "Check --endpoint, and that the server is up." : undefined;
}
