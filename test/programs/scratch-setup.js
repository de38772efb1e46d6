import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { findLibtorch } from "../../dist/engine/setup/libtorch.js";

export default async () => {
  process.env.GELATO_TEST_SCRATCH = mkdtempSync(join(tmpdir(), "gelato-test-"));
  process.env.OMP_WAIT_POLICY = "PASSIVE"; // threads that spin would take the core of another test
  process.env.HF_HUB_OFFLINE = "1"; // only a test's own server may be asked
  // The tests start hundreds of processes. Each would parse these certificates, and each run would ask Python for torch.
  delete process.env.NODE_EXTRA_CA_CERTS;
  const libtorch = await findLibtorch();
  if (libtorch) process.env.LIBTORCH = libtorch.root;
};
