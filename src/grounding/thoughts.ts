/** The response without its reasoning. A thought that never ends takes all that follows. */
export function withoutThoughts(response: string): string {
  return response.replace(/^.*<\/think>/s, "").replace(/<think>.*/s, "");
}

/** The tag with which a chat template has begun a thought for the model, and its white space. Otherwise empty. */
export function openedThought(prompt: string): string {
  return /<think>\s*$/.exec(prompt)?.[0] ?? "";
}
