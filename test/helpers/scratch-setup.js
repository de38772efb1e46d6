import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export default () => {
  process.env.GELATO_TEST_SCRATCH = mkdtempSync(join(tmpdir(), "gelato-test-"));
  process.env.OMP_WAIT_POLICY = "PASSIVE"; // threads that spin would take the core of another test
  process.env.HF_HUB_OFFLINE = "1"; // only a test's own server may be asked
  delete process.env.NODE_EXTRA_CA_CERTS; // Node would parse them at each of a thousand starts
};
