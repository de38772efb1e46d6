import { mkdir } from "node:fs/promises";
import { tmpdir } from "node:os";
import { withTempPath } from "../../support/disk/temporary.js";

/** Gives `work` the user's folder, or else a temporary one if features will be read again. */
export function withFeatureFolder<T>(
  { featureDir, featureCache, runsOnce }: { featureDir?: string; featureCache: number; runsOnce: boolean },
  work: (folder: string | undefined) => Promise<T>,
): Promise<T> {
  if (featureDir !== undefined || featureCache === 0 || runsOnce) return work(featureDir);
  return withTempPath(tmpdir(), (folder) =>
    mkdir(folder, { mode: 0o700 }).then(
      () => work(folder),
      () => work(undefined), // without a folder, the sweep is only slower
    ),
  );
}
