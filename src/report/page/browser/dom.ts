/** Users' text goes only into text nodes and attributes' values. */
/// <reference lib="dom" />

export type Child = Node | string | false | null | undefined;

export function byId<T extends HTMLElement>(id: string): T {
  return document.getElementById(id) as T;
}

export function fill<T extends Element>(parent: T, ...children: Child[]): T {
  parent.replaceChildren(...children.filter((child): child is Node | string => Boolean(child)));
  return parent;
}

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  return fill(Object.assign(document.createElement(tag), { className }), ...children);
}

export function drawn(tag: string, attributes: Record<string, string | number>, ...children: Child[]): SVGElement {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  return fill(made, ...children);
}

/** The letter in the colour of its log's ring. */
export function badge(side: string): HTMLElement {
  return element("span", `side side-${side}`, side);
}

/** A notice is hidden while there is nothing to say. */
export function notice(id: string, text: string): void {
  Object.assign(byId(id), { textContent: text, hidden: !text });
}

/** Unlike `disabled`, this leaves the keyboard's focus where it is. */
export function setEnabled(id: string, isEnabled: boolean): void {
  byId(id).setAttribute("aria-disabled", String(!isEnabled));
}
