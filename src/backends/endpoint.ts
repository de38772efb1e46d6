import { existsSync } from "node:fs";
import type { Sharp } from "sharp";
import { readModelConfig } from "../architectures/read-config.js";
import { ARCHITECTURES, DEFAULT_FAMILY, FAMILIES, type Family, usualImageFactor } from "../architectures/registry.js";
import { viewKey } from "../engine/job.js";
import type { Size } from "../geometry/shapes.js";
import { resolveCoordinates } from "../grounding/coordinates.js";
import { fitFor } from "../grounding/image-size.js";
import { NO_TIMING, type Response, type Responses } from "../grounding/pass.js";
import { fillPrompt, listParts, type Prompt, splitPrefill, wordInstruction } from "../grounding/prompts.js";
import { choosePenalty, isSampled, seedSampling } from "../grounding/sampling.js";
import { type DecodedImage, loadSharp } from "../images/decode.js";
import { PRESETS } from "../options/presets.js";
import type { RunSettings } from "../options/settings.js";
import { sha256 } from "../support/disk/files.js";
import { optionError } from "../support/errors.js";
import { RefCountedMap } from "../support/holds.js";
import { HARMLESS_PARAMETER } from "../support/http.js";
import type { Notify, Watcher } from "../support/watcher.js";
import type { BackendFactory, BackendRequest } from "./backend.js";
import { CallBackend, type Responder } from "./calls.js";
import { ChatServer } from "./chat-server.js";
import { readChoice } from "./completion.js";
import { imageAddon, renderView } from "./prepare-image.js";
import { SentSizes, type SizeRange } from "./sent-sizes.js";
import { ResizeCheck, type ServedModel, unprobed } from "./served-resizing.js";
import { ThinkingCheck, withOpenedThought } from "./served-thinking.js";

/** Their makers count an image's tokens by rules of their own, so a probe would tell nothing. */
const HOSTED = /^(?!.*qwen)(.*[/.])?(gemini|claude|gpt-|o\d)/i;
/** This is enough for a screenshot, its quadrants and some crops. */
const KEPT_VIEWS = 8;

export async function endpointFactory(
  address: string,
  settings: RunSettings,
  watcher: Watcher,
): Promise<BackendFactory> {
  const { notify } = watcher;
  const url = completionsUrl(address);
  const known = await findFamily(settings);
  const family = known ?? DEFAULT_FAMILY;
  if (!known)
    notify(`Resizing as for ${family}, to multiples of ${usualImageFactor(family)}. --model-type changes that.`);
  const fit = fitFor(usualImageFactor(family), settings);
  // Unasked, the switch goes only to a model that is known to have it, since some servers refuse unknown fields.
  const thinking = settings.thinking ?? (ARCHITECTURES[family].hasThinkingSwitch ? false : null);
  // A family only decides the resizing, so a run that took Qwen3.5 for a Qwen3 is the same run.
  const resizedAs = FAMILIES.find((one) => usualImageFactor(one) === fit.factor);
  const query = url.search
    .slice(1)
    .split("&")
    .filter((parameter) => HARMLESS_PARAMETER.test(parameter));
  const endpoint = url.origin + url.pathname + (query.length > 0 ? `?${query.join("&")}` : "");
  const sizes = new SentSizes(fit);
  return {
    // The address is left out, so that a run can be resumed once its server has moved.
    fingerprint: async () => sha256(`${settings.model} ${resizedAs}`),
    facts: {
      model_type: family,
      image_factor: fit.factor,
      model_commit: null,
      endpoint,
    },
    family: known,
    thinking: { chosen: thinking },
    resize: sizes.resize,
    mostPixelsWithin: sizes.mostPixelsWithin,
    async create({ pixels }) {
      await imageAddon(watcher);
      notify(`Asking ${settings.model} at ${endpoint}, ${settings.concurrency} at a time`);
      const answersInPixels = resolveCoordinates(settings) === "resized";
      const model = { factor: fit.factor, isKnown: known !== undefined, answersInPixels, thinking };
      const client = new EndpointClient(url, settings, model, sizes.extremes(pixels), notify);
      return new CallBackend(client, settings.concurrency);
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

async function findFamily({ modelType, preset, model }: RunSettings): Promise<Family | undefined> {
  const config = existsSync(model) ? await readModelConfig(model).catch(() => undefined) : undefined;
  const family = modelType ?? config?.family ?? (preset && PRESETS[preset].family);
  return family ?? FAMILIES.find((known) => ARCHITECTURES[known].servedName.test(model));
}

interface EncodedView {
  url: string;
  decode: number;
  resize: number;
}

class EndpointClient implements Responder {
  /** The latest few are kept, since a screenshot's instructions come one after another. */
  private readonly views = new Map<string, Promise<EncodedView>>();
  private readonly decoded = new RefCountedMap<Promise<DecodedImage>>();
  private readonly server: ChatServer;
  private readonly resizing: ResizeCheck | undefined;
  private readonly thinking: ThinkingCheck | undefined;

  constructor(
    url: URL,
    private readonly settings: RunSettings,
    private readonly model: ServedModel & { thinking: boolean | null },
    private readonly sizes: SizeRange | undefined,
    private readonly notify: Notify,
  ) {
    const small = { width: 4 * model.factor, height: 4 * model.factor };
    this.server = new ChatServer(url, settings, model.thinking, () => this.blankChat(small), notify);
    if (!HOSTED.test(settings.model)) this.resizing = new ResizeCheck(model, this.count.bind(this), notify);
    if (model.thinking !== null) this.thinking = new ThinkingCheck(model.thinking, notify);
  }

  async load(signal: AbortSignal): Promise<void> {
    const { resizing, sizes } = this;
    if (!resizing) this.notify(unprobed(`${this.settings.model} counts an image's tokens by a rule of its own`));
    else if (sizes) await resizing.start(sizes, signal);
  }

  hold(imageKey: string): () => void {
    return this.decoded.hold(imageKey);
  }

  async answer(request: BackendRequest, signal: AbortSignal): Promise<Responses> {
    const started = performance.now();
    const { url, ...times } = await this.encodeView(request);
    const messages =
      request.prompt ??
      fillPrompt(this.settings.prompt, wordInstruction(request.instruction, this.settings), request.resized);
    const reply = await this.server.complete(buildChat(messages, url), request, signal);
    const timing = { ...NO_TIMING, ...times, total: performance.now() - started };
    const hiddenTokens = reply.usage?.completion_tokens_details?.reasoning_tokens ?? 0;
    await this.resizing?.cover(request.resized, signal);
    return reply.choices.map((choice, index): Response => {
      const answer = readChoice(choice, splitPrefill(messages).prefill, this.settings.parseAnswer !== undefined);
      if (index === 0) this.thinking?.observe(answer, joinText(messages), hiddenTokens);
      return { ...(this.model.thinking ? withOpenedThought(answer) : answer), tokens: [], logprobs: [], timing };
    }) as Responses;
  }

  /** A probe is sampled as the run's answers are, so that a field that the server refuses shows before the run. */
  private async count(size: Size, signal: AbortSignal): Promise<number | undefined> {
    const { settings } = this;
    const sampling = isSampled(settings) ? seedSampling({ settings, id: "" }, 0, 0, 1) : undefined;
    const asked = { sampling, repetitionPenalty: choosePenalty(settings), maxNewTokens: 1 };
    const { usage } = await this.server.complete(await this.blankChat(size), asked, signal);
    return usage?.prompt_tokens ?? undefined;
  }

  private async blankChat(size: Size): Promise<object> {
    const blank = (await loadSharp())({ create: { ...size, channels: 3, background: "white" } });
    // The text is the same at every size, so that only the image changes the count.
    return buildChat(fillPrompt(this.settings.prompt, "Click.", { width: 1, height: 1 }), await toDataUrl(blank));
  }

  private encodeView(request: BackendRequest): Promise<EncodedView> {
    const encode = async (): Promise<EncodedView> => {
      const { rgb, decodeMs, resizeMs } = await renderView(request, this.decoded);
      const image = (await loadSharp())(rgb, { raw: { ...request.resized, channels: 3 } });
      return { url: await toDataUrl(image), decode: decodeMs, resize: resizeMs };
    };
    const key = viewKey(request);
    const view = this.views.get(key) ?? encode();
    this.views.set(key, view);
    for (const old of [...this.views.keys()].slice(0, -KEPT_VIEWS)) this.views.delete(old);
    return view;
  }
}

async function toDataUrl(image: Sharp): Promise<string> {
  const png = await image.png({ compressionLevel: 2 }).toBuffer();
  return `data:image/png;base64,${png.toString("base64")}`;
}

function joinText(messages: Prompt): string {
  return messages
    .flatMap(listParts)
    .map((part) => (part.type === "text" ? part.text : ""))
    .join("");
}

function buildChat(messages: Prompt, url: string): object {
  return {
    messages: messages.map(({ role, content }) => ({
      role,
      content:
        typeof content === "string"
          ? content
          : content.map((part) => (part.type === "image" ? { type: "image_url", image_url: { url } } : part)),
    })),
    ...(splitPrefill(messages).prefill && { continue_final_message: true, add_generation_prompt: false }),
  };
}
