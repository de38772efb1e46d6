import { z } from "zod";
import { checkpointError } from "../../../support/errors.js";
import { type Finding, finding } from "../../../support/findings.js";
import { conform, readJson } from "../../../support/json.js";
import { printable } from "../../../support/text.js";

export interface LoraSettings {
  path: string;
  base?: { model: string; revision?: string };
  useDora: boolean;
  modulesToSave: string[];
  /** The output head shares the embeddings' adapter. */
  ensuresTying: boolean;
  /** Each setting that is on, and is neither applied nor known to be harmless, has a finding. */
  findings: Finding[];
  /** The names are those in the model that was trained. */
  findFactors(module: string, parameter: string): { rank: number; scaling: number };
}

export const MERGE_OR_SERVE =
  "Merge it with PEFT's merge_and_unload and give the saved folder, or serve it and use --endpoint.";

const flag = z.boolean().nullish();
const rank = z.int().positive();
const applied = z.object({
  r: rank,
  lora_alpha: z.number(),
  use_rslora: flag,
  use_dora: flag,
  ensure_weight_tying: flag,
  rank_pattern: z.record(z.string(), rank).nullish(),
  alpha_pattern: z.record(z.string(), z.number()).nullish(),
  modules_to_save: z.array(z.string()).nullish(),
  target_parameters: z.union([z.array(z.string()), z.string()]).nullish(),
  base_model_name_or_path: z.string().nullish(),
  revision: z.string().nullish(),
});

const REFUSED = [
  ..."layer_replication trainable_token_indices lora_bias alora_invocation_tokens use_qalora use_bdlora".split(" "),
  ..."arrow_config kasa_config monteclora_config velora_config".split(" "),
];
// They matter only in training, or choose the modules, which the tensors' names tell.
const HARMLESS = [
  ..."peft_type peft_version task_type auto_mapping inference_mode runtime_config lora_dropout bias".split(" "),
  ..."target_modules exclude_modules layers_to_transform layers_pattern fan_in_fan_out".split(" "),
  ..."init_lora_weights loftq_config eva_config corda_config astra_config lora_ga_config qalora_group_size".split(" "),
  ..."megatron_config megatron_core lora_dtype lorap_lr_ratio lorap_emb_lr".split(" "),
];
// The others, such as PiSSA, also rewrite the base's weights.
const PLAIN_STARTS: unknown[] = [true, false, "gaussian", "eva", "orthogonal", "mica", "nora"];

const isSet = (value: unknown): boolean => (value instanceof Object ? Object.keys(value).length > 0 : Boolean(value));

export async function readLoraSettings(path: string): Promise<LoraSettings> {
  const file = await readJson(path, z.looseObject({}), "INVALID_CHECKPOINT");
  refuseOtherArithmetic(path, file);
  const settings = conform(file, applied, path, "INVALID_CHECKPOINT");
  if (settings.lora_alpha === 0) {
    throw checkpointError(
      `${path}: lora_alpha is 0, as verl's merger leaves it, so the adapter would change nothing. ` +
        "Set it to the value that was used in training.",
    );
  }
  const findRank = byPattern(path, settings.rank_pattern, settings.r);
  const findAlpha = byPattern(path, settings.alpha_pattern, settings.lora_alpha);
  const { base_model_name_or_path: model, revision } = settings;
  const known = [...Object.keys(applied.shape), ...REFUSED, ...HARMLESS];
  const unknown = Object.keys(file).filter((key) => !known.includes(key) && isSet(file[key]));
  return {
    path,
    base: model ? { model, revision: revision ?? undefined } : undefined,
    useDora: Boolean(settings.use_dora),
    modulesToSave: settings.modules_to_save ?? [],
    ensuresTying: Boolean(settings.ensure_weight_tying),
    findings: unknown.map((key) =>
      finding(
        "adapter-setting",
        `${path} sets ${printable(JSON.stringify(key))}, which the engine does not know and would ignore.`,
        MERGE_OR_SERVE,
      ),
    ),
    findFactors(module, parameter) {
      // The patterns see a weight under its module's name, unless it is one of `target_parameters`.
      const own = `${module}.${parameter}`;
      const isTarget = [settings.target_parameters ?? []].flat().some((target) => `.${own}`.endsWith(`.${target}`));
      const name = isTarget ? own : module;
      const rank = findRank(name);
      return { rank, scaling: findAlpha(name) / (settings.use_rslora ? Math.sqrt(rank) : rank) };
    },
  };
}

function refuseOtherArithmetic(path: string, file: Record<string, unknown>): void {
  const { peft_type: type = "LORA", init_lora_weights: start = true } = file;
  const shown = (value: unknown): string => printable(JSON.stringify(value));
  if (type !== "LORA")
    throw checkpointError(`${path}: peft_type is ${shown(type)}, and only LORA is applied. ${MERGE_OR_SERVE}`);
  const refused = REFUSED.filter((key) => isSet(file[key]) || (key.endsWith("_config") && file[key]));
  if (refused.length > 0)
    throw checkpointError(`${path} sets ${refused.join(" and ")}, which the engine does not apply. ${MERGE_OR_SERVE}`);
  if (start !== null && !PLAIN_STARTS.includes(start))
    throw checkpointError(
      `${path}: init_lora_weights is ${shown(start)}, which also changes the base's weights. ${MERGE_OR_SERVE}`,
    );
}

/** As in PEFT, the first expression wins that matches the name's end, from its start or from a dot. */
function byPattern(
  path: string,
  patterns: Record<string, number> | null | undefined,
  usual: number,
): (name: string) => number {
  const rules = Object.entries(patterns ?? {}).map(([source, value]) => {
    try {
      return { value, pattern: new RegExp(`^(?:.*\\.)?(?:${source.replaceAll("\\A", "^").replaceAll("\\Z", "$")})$`) };
    } catch {
      throw checkpointError(
        `${path}: cannot read the pattern ${printable(source)}. Write it without Python's own syntax.`,
      );
    }
  });
  return (name) => rules.find(({ pattern }) => pattern.test(name))?.value ?? usual;
}
