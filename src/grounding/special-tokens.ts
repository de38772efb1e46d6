/** A chat template may write tokens by name, such as `eos_token`. transformers calls them `special_tokens_map`. */
import { join } from "node:path";
import { z } from "zod";
import { readCheckpointJson } from "../support/json.js";

export type SpecialTokens = Record<string, string | string[]>;

const token = z.union([z.string(), z.object({ content: z.string() }).transform(({ content }) => content)]);
const tokensFile = z.looseObject({
  added_tokens_decoder: z.unknown().optional(),
  additional_special_tokens: z.array(token).optional().catch(undefined),
  extra_special_tokens: z.record(z.string(), z.unknown()).optional().catch(undefined),
});

export async function readSpecialTokens(folder: string): Promise<SpecialTokens> {
  const config = await readCheckpointJson(join(folder, "tokenizer_config.json"), tokensFile);
  const map = await readCheckpointJson(join(folder, "special_tokens_map.json"), tokensFile);
  // In transformers, the map wins only over a configuration that does not list the added tokens.
  const files = config?.added_tokens_decoder ? [map, config] : [config, map];
  return Object.fromEntries(files.flatMap((file) => (file ? tokensIn(file) : [])));
}

function tokensIn(file: z.infer<typeof tokensFile>): [string, string | string[]][] {
  const { additional_special_tokens: additional, extra_special_tokens: extra } = file;
  const named = Object.entries({ ...file, ...extra }).flatMap(([name, entry]): [string, string][] => {
    const text = name.endsWith("_token") && token.safeParse(entry).data;
    return text ? [[name, text]] : [];
  });
  return additional?.length ? [...named, ["additional_special_tokens", additional]] : named;
}
