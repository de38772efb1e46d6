// @quick
import { textTable } from "../../src/report/text-table.js";
import { createDecoder, decodeText } from "../../src/support/text.js";

const TEXT = "image,instruction\na.png,save";

test.each([
  ["UTF-16 without a byte-order mark", Buffer.from(TEXT, "utf16le")],
  ["UTF-32", Buffer.from(Uint32Array.from(`\ufeff${TEXT}`, (letter) => letter.codePointAt(0)).buffer)],
  ["Latin-1", Buffer.from("a.png,Schließen", "latin1")],
])("%s is refused with the remedy", (_, bytes) => {
  expect(() => decodeText(bytes)).toThrow("save it as UTF-8");
});

test.each(["utf8", "utf16le"])("%s with a byte-order mark may come a byte at a time", (encoding) => {
  const decode = createDecoder();
  const pieces = [...Buffer.from("\ufeffé😀", encoding)].map((byte) => decode(Uint8Array.of(byte)));
  expect(pieces.join("") + decode()).toBe("é😀");
});

test("a table's columns line up around characters that take two cells", () => {
  expect(
    textTable([
      ["名称", "n"],
      ["abcde", "十"],
    ]),
  ).toBe("名称     n\nabcde   十");
});
