/** The kinds of model, which differ in the grid that they lay over a screenshot. */
export const FAMILIES = ["qwen3", "qwen2.5"] as const;
export type Family = (typeof FAMILIES)[number];

/** A cell's side, for a model whose own configuration is not at hand. */
export const IMAGE_FACTORS: Record<Family, number> = { qwen3: 32, "qwen2.5": 28 };
