import { checkDtype } from "../engine/dtype.js";
import { FeatureCache } from "../engine/features/cache.js";
import type { Machine } from "../engine/layout.js";
import { findGpus } from "../engine/placement.js";
import type { CrashPolicy } from "../engine/pool.js";
import type { RankCache } from "../engine/ranks/cache.js";
import { freeHostBytes } from "../engine/resources.js";
import type { Installation } from "../engine/setup/build.js";
import { ensureInstallation } from "../engine/setup/installation.js";
import type { ModelSettings } from "../options/settings.js";
import type { Watcher } from "../support/watcher.js";

export interface Host extends Machine {
  installation: Installation;
  /** Rank processes wait here for the next model, if there will be one. */
  rankCache?: RankCache;
  featureCache?: FeatureCache;
  onCrash?: CrashPolicy;
}

type HostSettings = Pick<ModelSettings, "device" | "dtype"> & { featureDir?: string; featureCache?: number };

export async function openHost(settings: HostSettings, watcher: Watcher): Promise<Host> {
  const installation = await ensureInstallation(watcher);
  const gpus = await findGpus(installation, settings.device, watcher.notify);
  checkDtype(settings.dtype, gpus);
  const { featureDir: folder, featureCache: budget } = settings;
  const featureCache = folder && budget ? await FeatureCache.open(folder, budget, watcher.notify) : undefined;
  return { installation, gpus, freeHostBytes: freeHostBytes(), featureCache };
}
