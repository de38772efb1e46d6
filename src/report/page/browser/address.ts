/** What is being looked at, as the address holds it. A page on file:// has only the hash for that. */

const FIELDS = ["benchmark", "a", "b", "verdict-a", "verdict-b", "group", "text", "page", "sample"] as const;

export type Field = (typeof FIELDS)[number];
/** A field is empty where nothing is chosen. */
export type Address = Record<Field, string>;

export function parseAddress(hash: string): Address {
  const given = new URLSearchParams(hash.replace(/^#/, ""));
  return Object.fromEntries(FIELDS.map((field) => [field, given.get(field) ?? ""])) as Address;
}

export function formatHash(address: Address): string {
  return `#${new URLSearchParams(FIELDS.flatMap((field) => (address[field] ? [[field, address[field]]] : [])))}`;
}
