import { spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { ROOT } from "./files";

export const PYTHON = process.env.DATASETS_PYTHON;
export const testWithTensorBoard = PYTHON ? test : test.skip;

/** A TensorBoard that keeps running on `folder`. `read` gives its points by curve and tag, as a fresh one has them too. */
export async function withTensorBoard(folder, use) {
  const child = spawn(PYTHON, ["-B", join(ROOT, "test/programs/curves.py"), folder]);
  const errors = child.stderr.toArray();
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const read = async () => {
    child.stdin.write("\n");
    const { value } = await lines.next();
    if (!value) throw new Error((await errors).join(""));
    const { fresh, running } = JSON.parse(value, (_, one) =>
      Array.isArray(one) && one.length === 0 ? undefined : one,
    );
    expect(running).toEqual([fresh, fresh]);
    return fresh;
  };
  try {
    return await use(read);
  } finally {
    child.stdin.end();
    await errors;
  }
}

export const curvesIn = (folder) => withTensorBoard(folder, (read) => read());

/** TensorBoard holds scalars in float32. */
export const points = (...pairs) => pairs.map(([step, value]) => [step, Math.fround(value)]);
