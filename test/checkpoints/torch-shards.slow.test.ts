import { join } from "node:path";
import which from "which";
import { ROOT, scratch, toyModel } from "../helpers/files";
import { expectMergedAnswers } from "../helpers/layouts";
import { start } from "../helpers/runs";

const TORCHRUN = which.sync(process.env.TORCHRUN ?? "torchrun", { nothrow: true });
const testWithTorch = TORCHRUN ? test : test.skip;

testWithTorch.each([
  ["qwen3", "--fsdp 1 --ranks 1"],
  ["qwen3-moe", "--fsdp 2 --ranks 3 --even --dtype float32 --one-storage"],
  ["qwen2.5", "--fsdp 2 --ranks 8 --replicas 2 --dtype float32"],
])("%s, as the installed torch saves it with %s, gives the merged checkpoint's answers", async (name, flags) => {
  const step = scratch();
  const script = join(ROOT, "scripts/reference/make_fsdp_shards.py");
  const saved = await start(TORCHRUN, ["--standalone", "--", script, toyModel(name), step, ...flags.split(" ")]).ended;
  expect(saved.status === 0 || saved.stderr).toBe(true);
  await expectMergedAnswers(step, toyModel(name), name);
});
