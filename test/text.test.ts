import { textTable } from "../src/report/text-table.js";
import { decodeText } from "../src/support/text.js";

const TEXT = "image,instruction\na.png,save";

test.each([
  ["UTF-16 without a byte-order mark", Buffer.from(TEXT, "utf16le")],
  ["UTF-32", Buffer.from(Uint32Array.from(`\ufeff${TEXT}`, (letter) => letter.codePointAt(0)).buffer)],
  ["Latin-1", Buffer.from("a.png,Schließen", "latin1")],
])("%s is refused with the remedy", (_, bytes) => {
  expect(() => decodeText(bytes)).toThrow("save it as UTF-8");
});

test("a table's columns line up around characters that take two cells", () => {
  expect(
    textTable([
      ["名称", "n"],
      ["abcde", "十"],
    ]),
  ).toBe("名称     n\nabcde   十");
});
