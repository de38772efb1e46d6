import { rmSync } from "node:fs";

export default () => rmSync(process.env.GELATO_TEST_SCRATCH, { recursive: true, force: true });
