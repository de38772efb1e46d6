import ts from "typescript";

function sortedText(node) {
  if (ts.isUnionTypeNode(node)) return node.types.map(sortedText).sort().join(" | ");
  if (ts.isTypeLiteralNode(node)) return `{ ${node.members.map(sortedText).sort().join(" ")} }`;
  const source = node.getSourceFile().text;
  let [text, position] = ["", node.getStart()];
  node.forEachChild((child) => {
    text += source.slice(position, child.getStart()) + sortedText(child);
    position = child.end;
  });
  return text + source.slice(position, node.end);
}

// The compiler prints unions, and objects mapped from them, in the order that it first met their members. That order
// differs between a clean build and an incremental one.
export function inFixedOrder(printedType) {
  const file = ts.createSourceFile("type.ts", `type T = ${printedType}`, ts.ScriptTarget.Latest, true);
  return sortedText(file.statements[0].type);
}
