/** This knows an OpenAI-compatible server's key, its dialect, and which of its failures end a run. */
import { isDeepStrictEqual } from "node:util";
import type { Question } from "../grounding/pass.js";
import { findThinkingSwitch } from "../options/presets.js";
import type { RunSettings } from "../options/settings.js";
import { describeError, GelatoError } from "../support/errors.js";
import { finding, type Notify } from "../support/findings.js";
import {
  type Credentials,
  excerpt,
  fetchJson,
  HttpError,
  isUnreachable,
  TransientError,
  withRetries,
} from "../support/http.js";
import { failedCall } from "./calls.js";
import { type Completion, completionSchema } from "./completion.js";
import { refusesField, refusesSeveral, type SamplingRequest, ServedSampling } from "./served-sampling.js";
import { SWITCH_FIELD } from "./served-thinking.js";

/** After this many refusals in a row, we ask whether the server takes any request at all. */
const SUSPICIOUS_REFUSALS = 4;

type RequestSettings = SamplingRequest & Pick<Question, "maxNewTokens">;

class RefusesSeveral extends Error {}

export class ChatServer {
  private readonly credentials: Credentials;
  private tokenLimitName: "max_tokens" | "max_completion_tokens" = "max_tokens";
  private readonly sampling: ServedSampling;
  private readonly said = new Set<string>();
  private answers = 0;
  private refusalsInRow = 0;

  /** `plainest` makes a request with the run's settings and nothing of a sample. */
  constructor(
    private readonly url: URL,
    private readonly settings: RunSettings,
    /** Null leaves the switch out. */
    private thinking: boolean | null,
    private readonly plainest: () => Promise<object>,
    private readonly notify: Notify,
  ) {
    this.credentials = credentialsFor(url);
    this.sampling = new ServedSampling(notify);
  }

  /** The completion has a choice for each of the first seeds, and at least one. */
  async complete(chat: object, asked: RequestSettings, signal: AbortSignal): Promise<Completion> {
    try {
      const completion = await this.post(chat, asked, signal);
      this.answers += 1;
      this.refusalsInRow = 0;
      return completion;
    } catch (error) {
      const fault = `The request to ${this.url.origin}${this.url.pathname} failed: ${describeError(error)}.`;
      const remedy = (await this.refusesAll(error, asked, signal))
        ? "It refuses a small blank image in the same words, so no sample can succeed. Check --model, " +
          `--max-new-tokens${asked.sampling ? ", the sampling" : ""} and the prompt, and that the server takes images.`
        : (remedyForAll(error) ?? (isBadRequest(error) && this.sampling.remedyFor(error.message, asked)));
      throw remedy ? new GelatoError("ENDPOINT_UNUSABLE", `${fault} ${remedy}`) : failedCall(fault);
    }
  }

  private sayOnce(subject: string, message: string): void {
    if (!this.said.has(subject)) this.notify(message);
    this.said.add(subject);
  }

  /** Refusals alone do not show it: the largest images are asked first, and may be the only ones at fault. */
  private async refusesAll(error: unknown, asked: RequestSettings, signal: AbortSignal): Promise<boolean> {
    if (!isBadRequest(error) || ++this.refusalsInRow % SUSPICIOUS_REFUSALS !== 0) return false;
    const answersBefore = this.answers;
    try {
      await this.post(await this.plainest(), asked, signal);
      this.sayOnce("refusals", `The server answers a small image, but refuses some samples: ${describeError(error)}`);
      return false;
    } catch (second) {
      return this.answers === answersBefore && isBadRequest(second) && stripNumbers(second) === stripNumbers(error);
    }
  }

  private async post(chat: object, asked: RequestSettings, signal: AbortSignal, several = true): Promise<Completion> {
    const fields = this.buildFields(asked, several);
    const json = { model: this.settings.model, ...chat, ...fields };
    try {
      const completion = await withRetries(() => this.attempt(json, signal), {
        retries: this.settings.retries,
        signal,
        onRetry: (error) =>
          this.sayOnce("retry", `Retrying a request, and any others that fail, after: ${describeError(error)}`),
      });
      return { ...completion, choices: this.sampling.drawsIn(completion, fields.n ?? 1) };
    } catch (error) {
      if (isBadRequest(error)) this.learnFrom(error.message, asked);
      if (!isDeepStrictEqual(this.buildFields(asked, several), fields)) return this.post(chat, asked, signal, several);
      // Servers refuse `n` in many words, so it shows only in their taking the same request without it.
      const mayRefuseSeveral = error instanceof RefusesSeveral || (isBadRequest(error) && this.sampling.isUnproven);
      if (!fields.n || !mayRefuseSeveral) throw error;
      const single = await this.post(chat, asked, signal, false);
      this.sampling.askSingly(`refuses n of ${fields.n}`);
      return single;
    }
  }

  private buildFields(asked: RequestSettings, several: boolean): { n?: number; stream: false } {
    const { thinking, settings } = this;
    return {
      ...this.sampling.buildFields(asked, several),
      ...(thinking !== null && { [SWITCH_FIELD]: { [findThinkingSwitch(settings.preset)]: thinking } }),
      [this.tokenLimitName]: asked.maxNewTokens ?? settings.maxNewTokens,
      stream: false,
    };
  }

  /** OpenAI's reasoning models refuse `max_tokens`. We start with it, since other servers may ignore its successor. */
  private learnFrom(refusal: string, asked: RequestSettings): void {
    // vLLM names both limits when a prompt leaves too little room.
    if (/max_completion_tokens/.test(refusal) && !/too large|context/i.test(refusal))
      this.tokenLimitName = "max_completion_tokens";
    if (this.thinking !== null && this.settings.thinking === undefined && refusesField(refusal, SWITCH_FIELD)) {
      this.thinking = null;
      const fault = `The server refuses ${SWITCH_FIELD}, so whether the model thinks is left to it.`;
      this.notify(finding("server-field", fault, ""));
    }
    this.sampling.learnFrom(refusal, asked);
  }

  private async attempt(json: object, signal: AbortSignal): Promise<Completion> {
    const { credentials } = this;
    const timeoutMs = this.settings.requestTimeout * 1000;
    const { value } = await fetchJson(this.url, { json, signal, timeoutMs, credentials }).catch((error) => {
      // No further try would mend it.
      throw error instanceof HttpError && "n" in json && refusesSeveral(error.message)
        ? new RefusesSeveral(error.message)
        : error;
    });
    const { data } = completionSchema.safeParse(value);
    if (!data) {
      const fault = `the reply is not a chat completion (${excerpt(JSON.stringify(value), credentials)})`;
      // A gateway that has sent its 200 early can only report a failure by leaving out the choices.
      const isEmpty = !(value as { choices?: unknown[] } | null)?.choices?.length;
      throw isEmpty ? new TransientError(fault) : new Error(fault);
    }
    const reason = data.choices
      .map(({ finish_reason }) => finish_reason ?? "")
      .find((one) => /^(abort|error|content_filter)/.test(one));
    if (reason) throw new Error(`the server ended the answer with "${excerpt(reason, credentials)}"`);
    return data;
  }
}

function credentialsFor(url: URL): Credentials {
  const isAzure = /\.azure\.(com|us|cn)$|\.azure-api\.net$/.test(url.hostname) || url.searchParams.has("api-version");
  const key = (isAzure && process.env.AZURE_OPENAI_API_KEY?.trim()) || process.env.OPENAI_API_KEY?.trim();
  const headers: Record<string, string> = key ? { authorization: `Bearer ${key}` } : {};
  // Azure, which a gateway may hide, takes a key in a header of its own, and only an Entra token (a JWT) as a bearer.
  if (key && !key.startsWith("eyJ")) headers["api-key"] = key;
  return { origin: url.origin, headers, secrets: [...(key ? [key] : []), ...secretsIn(url)] };
}

/** Finds whatever in the query could be a key, as it was written and as a server may decode it. */
function secretsIn({ search }: URL): string[] {
  return search
    .slice(1)
    .split("&")
    .flatMap((pair) => {
      const written = pair.slice(pair.indexOf("=") + 1);
      const couldBeKey = written.length >= 8 || /^[^=]*(key|token|secret|sig|code|auth|pass)[^=]*=./i.test(pair);
      if (!couldBeKey || pair.startsWith("api-version=")) return [];
      return [written, new URLSearchParams(`key=${written}`).get("key") ?? written];
    });
}

function isBadRequest(error: unknown): error is HttpError {
  return error instanceof HttpError && [400, 422].includes(error.status);
}

/** Drops the counts and ids that differ from one request to the next. */
function stripNumbers({ message }: HttpError): string {
  // The excerpt's end moves with the length of those.
  return message
    .split(/[^\p{L}\d-]+/u)
    .filter((word) => !/\d/.test(word))
    .slice(0, 25)
    .join(" ");
}

function remedyForAll(error: unknown): string | undefined {
  const status = error instanceof HttpError ? error.status : 0;
  if (status === 401 || status === 403) return "Set OPENAI_API_KEY to a key that it accepts.";
  if (status === 404 || status === 405) return "Check --endpoint, and that --model is the name that it serves.";
  if (isBadRequest(error) && refusesField(error.message, SWITCH_FIELD))
    return "It cannot be told whether to think. Leave out --thinking and --no-thinking.";
  return isUnreachable(error) ? "Check --endpoint, and that the server is up." : undefined;
}
