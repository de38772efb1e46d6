import { parquetSchema, type SchemaElement, type SchemaTree } from "hyparquet";

/** A column of the schema's lowest level, which is stored on its own. */
export interface Leaf {
  node: SchemaTree;
  /** From the root to `node`. */
  ancestry: SchemaTree[];
  mostDefined: number;
  mostRepeated: number;
}

export function listLeaves(schema: SchemaElement[]): Leaf[] {
  function below(above: SchemaTree[], node: SchemaTree): Leaf[] {
    const ancestry = [...above, node];
    if (node.children.length > 0 || above.length === 0) return node.children.flatMap((child) => below(ancestry, child));
    const kinds = ancestry.slice(1).map(({ element }) => element.repetition_type);
    const mostDefined = kinds.filter((kind) => kind !== "REQUIRED").length;
    return [{ node, ancestry, mostDefined, mostRepeated: kinds.filter((kind) => kind === "REPEATED").length }];
  }
  return below([], parquetSchema({ schema }));
}

export function listElements(name: string, item: SchemaElement[], isRequired = false): SchemaElement[] {
  const repetition_type = isRequired ? "REQUIRED" : "OPTIONAL";
  return [
    { name, repetition_type, num_children: 1, converted_type: "LIST", logical_type: { type: "LIST" } },
    { name: "list", repetition_type: "REPEATED", num_children: 1 },
    ...item,
  ];
}

/** The physical value of a list that `listElements` describes. */
export function physicalList(items: readonly unknown[], convert: (item: unknown) => unknown): object {
  return { list: items.map((item) => ({ element: convert(item) })) };
}

/**
 * A schema that is stored in the same bytes, but has no meanings. Under it a library converts no value, so a type that
 * JavaScript lacks passes unharmed. In its rows a repeated node is an array, and any other group an object.
 */
export function physicalSchema(schema: SchemaElement[]): SchemaElement[] {
  return schema.flatMap(({ name, type, type_length, repetition_type, num_children, logical_type }, index) => {
    const stored =
      type === "INT96" ? { type: "FIXED_LEN_BYTE_ARRAY" as const, type_length: 12 } : { type, type_length };
    const half = logical_type?.type === "FLOAT16" && { logical_type }; // a number holds it exactly
    const required = { name, ...stored, ...half, num_children, repetition_type: "REQUIRED" as const };
    if (index === 0) return required;
    return repetition_type === "REPEATED" ? listElements(name, [required], true) : { ...required, repetition_type };
  });
}
