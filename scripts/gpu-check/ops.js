// What the self-check chooses on each card, and a benchmark of every candidate on the first.

import { readModelConfig } from "../../dist/architectures/read-config.js";
import { imageFactor } from "../../dist/architectures/registry.js";
import { RankProcess } from "../../dist/engine/ranks/process.js";
import { splitOpSet } from "../../dist/options/names.js";
import { textTable } from "../../dist/report/text-table.js";
import { describeError } from "../../dist/support/errors.js";
import { onGpu, opsOf, workOf } from "./context.js";

/** @import { Dtype, Measurements, WorkTime } from "../../dist/engine/addons.js" */
/** @import { Context, Section } from "./context.js" */

const ALONE = { threads: 2, rank: 0, ranks: 1, meetingFile: "" };
const CALL_SECONDS = 90;

/** @type {(context: Context, device: string, dtype: Dtype) => Promise<Section>} */
async function selfCheck(context, device, dtype) {
  const rank = new RankProcess(context.host.installation);
  try {
    const choices = await rank.call("open", { ...ALONE, device, dtype, ...splitOpSet(opsOf(context)) }, CALL_SECONDS);
    const lines = choices.flatMap(({ op, chosen, rejected }) => [
      `  ${op}: ${chosen}`,
      ...rejected.map((reason) => `    rejected ${reason}`),
    ]);
    const passed = choices.every(({ rejected }) => rejected.length === 0);
    return { passed, text: [`${device}, ${dtype}`, ...lines].join("\n") };
  } catch (error) {
    return { passed: false, text: `${device}, ${dtype}: ${describeError(error)}` };
  } finally {
    await rank.kill();
  }
}

/** @type {(context: Context) => Promise<Section>} */
export async function checkChoices(context) {
  const devices = onGpu(context) ? context.host.gpus.map((_, index) => `cuda:${index}`) : ["cpu"];
  /** @type {Dtype[]} */
  const dtypes = ["bfloat16", "float32"];
  const checks = await Promise.all(
    dtypes.flatMap((dtype) => devices.map((device) => selfCheck(context, device, dtype))),
  );
  return { passed: checks.every(({ passed }) => passed), text: checks.map(({ text }) => text).join("\n") };
}

/** A rank with no fast op, which is replaced after any failure, since that may have spoiled its CUDA context. */
class RestartingRank {
  /** @type {RankProcess | undefined} */
  #rank;

  /** @param {Context} context */
  constructor(context) {
    this.context = context;
  }

  /** @template T @param {(rank: RankProcess) => Promise<T>} call */
  async ask(call) {
    try {
      if (!this.#rank) {
        const { host } = this.context;
        const device = onGpu(this.context) ? "cuda:0" : "cpu";
        const dtype = onGpu(this.context) && host.gpus[0].hasBfloat16 ? "bfloat16" : "float32";
        this.#rank = new RankProcess(host.installation);
        await this.#rank.call("open", { ...ALONE, device, dtype, ops: "plain" }, CALL_SECONDS);
      }
      return await call(this.#rank);
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  async close() {
    await this.#rank?.kill();
    this.#rank = undefined;
  }
}

/** @type {(time: WorkTime, rates: Measurements) => string[]} */
function timeCells({ name, ms, flops, bytes, kernels }, { matmulRate, memoryRate }) {
  const [arithmeticMs, memoryMs] = [(1000 * flops) / matmulRate, (1000 * bytes) / memoryRate];
  const limit = Math.max(arithmeticMs, memoryMs);
  return [
    name,
    ms.toFixed(3),
    limit.toFixed(3),
    arithmeticMs > memoryMs ? `${(flops / 1e9).toPrecision(4)} GFLOP` : `${(bytes / 1e6).toPrecision(4)} MB`,
    `${Math.round((100 * limit) / ms)}%`,
    kernels.map(({ kernel }) => kernel).join(" + "),
  ];
}

/** @type {(context: Context) => Promise<Section>} */
export async function benchmarkCandidates(context) {
  const { model, typical } = workOf(context);
  const config = await readModelConfig(model);
  const imageTokens = (typical.width * typical.height) / imageFactor(config) ** 2;
  const prober = new RestartingRank(context);
  const rates = await prober.ask((rank) => rank.call("measure", undefined, CALL_SECONDS));
  const rows = [["Op and candidate", "work", "ms", "limit, ms", "set by", "of the limit", "kernels that ran"]];
  const failures = [];
  for (const name of await prober.ask((rank) => rank.call("candidates", undefined, CALL_SECONDS))) {
    const title = `${name.op}: ${name.candidate}`;
    try {
      const times = await prober.ask((rank) => rank.call("examine", { ...name, config, imageTokens }, CALL_SECONDS));
      rows.push(...times.map((time, index) => [index === 0 ? title : "", ...timeCells(time, rates)]));
    } catch (error) {
      rows.push([title, "FAILED"]);
      failures.push(`${title}: ${describeError(error)}`);
    }
  }
  await prober.close();
  const [teraflops, gigabytes] = [rates.matmulRate / 1e12, rates.memoryRate / 1e9];
  const limits = `${imageTokens} image tokens. The limits are a matmul's ${teraflops.toPrecision(3)} TFLOP/s and a read's ${gigabytes.toFixed(0)} GB/s.`;
  return { passed: failures.length === 0, text: [limits, textTable(rows), ...failures].join("\n\n") };
}
