/** Runs the real pool and scheduler over a benchmark's sizes, on a virtual clock. */
import type { Size } from "../../geometry/shapes.js";
import type { Watcher } from "../../support/watcher.js";
import { UNWATCHED } from "../../support/watcher.js";
import { type ImageAddon, loadAddon } from "../addons.js";
import { KernelRecord } from "../kernel-record.js";
import type { Layout } from "../layout.js";
import type { Workload } from "../memory.js";
import { Pool } from "../pool.js";
import { ensureBuilt, imageBuild } from "../setup/build.js";
import { SizeGroups } from "../size-groups.js";
import { VirtualClock } from "./clock.js";
import type { Costs } from "./costs.js";
import { type SimulatedNode, SimulatedReplica } from "./replica.js";

export interface SimulatedScreenshot {
  size: Size;
  resized: Size;
  /** Each question has so many tokens after the image. */
  questions: number[];
}

export interface Simulation {
  costs: Costs;
  workload: Workload;
  layout: Layout;
  /** A CPU has none. */
  freeGpuBytes: number | undefined;
  /** They are in the run's order. */
  screenshots: readonly SimulatedScreenshot[];
  headTokens: number;
  answerTokens: number;
}

export interface SimulatedRun {
  /** From the first screenshot to the last answer. */
  seconds: number;
  /** The average rank spends so long on each of these. */
  arithmeticSeconds: number;
  linkSeconds: number;
  planSeconds: number;
  cutPrefixes: number;
}

class SimulatedPool extends Pool {
  async run(node: SimulatedNode, { layout, screenshots, headTokens, answerTokens }: Simulation): Promise<void> {
    const common = {
      threads: 1,
      localRanks: layout.replicas.flat().length,
      workload: node.workload,
      stepTimeout: Infinity,
    };
    await this.open(
      layout.replicas.map((devices) => {
        const replica = new SimulatedReplica(node, devices.length);
        return {
          ...common,
          devices,
          ops: "fast",
          kernels: new KernelRecord(this.notify),
          startRank: () => replica.startRank(),
        };
      }),
    );
    const asked = { head: Array(headTokens).fill(0), newTokens: answerTokens, repetitionPenalty: 1 };
    const answers: Promise<unknown>[] = [];
    const sizes = new SizeGroups([...screenshots.entries()], ([, { resized }]) => resized.width * resized.height);
    for (;;) {
      const taken = await sizes.take(await this.room(), (_, count) => count + 1);
      if (!taken) break;
      node.clock.stir();
      const [index, { resized, questions }] = taken;
      const view = { image: "", imageKey: String(index), resized };
      for (const length of questions) answers.push(this.ask(view, { ...asked, tokens: Array(length).fill(0) }));
    }
    await Promise.all(answers);
  }
}

export async function simulate(simulation: Simulation, watcher: Watcher): Promise<SimulatedRun> {
  const { costs, workload, layout, freeGpuBytes, screenshots } = simulation;
  const node: SimulatedNode = {
    ...{ costs, workload, freeGpuBytes },
    clock: new VirtualClock(),
    addon: loadAddon<ImageAddon>(await ensureBuilt(imageBuild(), watcher)),
    pixels: new Map(screenshots.map(({ size }, index) => [String(index), size.width * size.height])),
    tally: { arithmeticSeconds: 0, linkSeconds: 0, planSeconds: 0, cutPrefixes: 0 },
  };
  const files = { config: workload.config, tensors: [], pixelScale: { mean: [], deviation: [] } };
  const pool = new SimulatedPool({ files }, UNWATCHED.notify);
  await node.clock.run(pool.run(node, simulation)).finally(() => pool.close());
  const { arithmeticSeconds, linkSeconds, planSeconds, cutPrefixes } = node.tally;
  const ranks = layout.replicas.flat().length;
  return {
    seconds: node.clock.now,
    arithmeticSeconds: arithmeticSeconds / ranks,
    linkSeconds: linkSeconds / ranks,
    planSeconds: planSeconds / ranks,
    cutPrefixes,
  };
}
