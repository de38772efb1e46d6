// In Jest's sandbox, each use of a global such as Math is a call into Node, of 150 ns. A constant of the same name in
// the sandbox's outermost scope is found first, and costs nothing. No test may replace one of these globals.
import { runInContext } from "node:vm";
import { TestEnvironment } from "jest-environment-node";

const HOT_GLOBALS =
  `Array ArrayBuffer BigInt Boolean Buffer DataView Error Float32Array Float64Array Int32Array JSON Map
  Math Number Object Promise Reflect RegExp Set String Symbol Uint8Array Uint16Array Uint32Array WeakMap`.split(/\s+/);

export default class extends TestEnvironment {
  async setup() {
    await super.setup();
    runInContext(`const { ${HOT_GLOBALS.join()} } = globalThis;`, this.context);
  }
}
