import { ARCHITECTURES } from "../helpers/files";
import { testRealScreenshots, testWideCheckpoints } from "./large-screenshots";

testRealScreenshots([1, 2]);
testWideCheckpoints(ARCHITECTURES, { maxBatchTokens: 1500 });
testWideCheckpoints(["qwen3.5", "qwen3.5-moe"], { tensorParallel: 4 });
