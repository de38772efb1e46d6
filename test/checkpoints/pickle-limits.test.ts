import { unpickleDict } from "../../src/engine/checkpoint/fsdp/pickle.js";

test.each([
  ["tuples within tuples", `N${"\x85".repeat(1000)}.`, /nested over the limit of 64 levels/],
  ["lists within lists", `${"]".repeat(1000)}${"a".repeat(999)}.`, /nested over the limit of 64 levels/],
  ["open marks", "(".repeat(1000), /nested over the limit of 64 levels/],
  ["too many objects", "}".repeat(4_000_001), /over the limit of 4000000 objects/],
  ["too many items", `]${`(${"N".repeat(1000)}e`.repeat(4001)}.`, /over the limit of 4000000 objects/],
  ["a far place in the memo", "Nr\xff\xff\xff\x7f.", /is damaged before byte 6/],
  ["text longer than the file", "X\xff\xff\xff\xff.", /is cut off/],
  ["a name from the stack", "X\x01\0\0\0aX\x01\0\0\0b\x93.", /unknown opcode 0x93/],
  ["a name as an instance", "(iposix\nsystem\n.", /unknown opcode 0x69/],
  ["a name that is only mentioned", "cbuiltins\neval\n.", /refers to builtins.eval/],
  ["a later protocol", "\x80\x04N.", /has protocol 4/],
])("a pickle with %s is refused", (_, text, message) => {
  expect(() => unpickleDict(Buffer.from(text, "latin1"), new Set(), () => {})).toThrow(message);
});
