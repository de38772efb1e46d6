// PEFT, FSDP, activation checkpointing and torch.compile each wrap modules in one of their own.
const WRAPPERS =
  /(?<=^|\.)(base_layer|original_module|_fsdp_wrapped_module|_checkpoint_wrapped_module|_orig_mod)(\.|$)/g;
const PEFT_ROOT = /^base_model\.model\./;
// Some trainers repeat `language_model.`, and put the vision tower under it.
const OUTER_MODULES = /^((model|language_model)\.)+/;
// Rotary frequencies follow from the configuration, and the multi-token head only drafts for speculative decoding.
const KNOWINGLY_SKIPPED = /\.inv_freq$|^mtp\./;

/** Returns the name in the model that was trained, before anything wrapped it. */
export function unwrappedName(stored: string): string {
  return stored.replace(WRAPPERS, "").replace(PEFT_ROOT, "").replace(/\.$/, "");
}

export function engineName(stored: string): string {
  const name = unwrappedName(stored);
  const inner = name.replace(OUTER_MODULES, "");
  return inner === name || /^(visual|lm_head|mtp)(\.|$)/.test(inner) ? inner : `text.${inner}`;
}

export function isSkipped(stored: string): boolean {
  return KNOWINGLY_SKIPPED.test(engineName(stored));
}

/** Tells whether a model's state holds it for an adapter. */
export function isAdapters(stored: string): boolean {
  return /\.(lora_\w+|modules_to_save)(\.|$)/.test(stored);
}

export const FUSED_EXPERTS = /\.experts\.(gate_up|down)_proj$/;
export const EMBEDDINGS = "text.embed_tokens.weight";
export const OUTPUT_HEAD = "lm_head.weight";
