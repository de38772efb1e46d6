import { GelatoError } from "../../support/errors.js";

/** This node's place among those that a launcher started. */
export interface NodePlace {
  node: number;
  nodes: number;
  host: string;
  port: number;
  /** Tells whether this node must serve the store, because the launcher does not. */
  serve: boolean;
  /** Differs each time that the launcher restarts the nodes. */
  attempt: string;
}

/** Reads the variables of torchrun or of Slurm's srun. A lone node has no place. */
export function placeFromEnvironment(env: NodeJS.ProcessEnv = process.env): NodePlace | undefined {
  const place = env.WORLD_SIZE && env.RANK ? fromTorchrun(env) : fromSlurm(env);
  if (!place || place.nodes === 1) return undefined;
  const { node, nodes, host, port } = place;
  if (Number.isInteger(node) && node >= 0 && node < nodes && host && port > 0 && port < 65_536) return place;
  throw new GelatoError(
    "INVALID_OPTION",
    `The launcher's variables make no sense: node ${node} of ${nodes}, meeting at "${host}:${port}". ` +
      "Set MASTER_ADDR and MASTER_PORT, or pass --alone to ignore them.",
  );
}

function requireOneTaskPerNode(holds: boolean, flag: string): void {
  if (holds) return;
  throw new GelatoError(
    "INVALID_OPTION",
    `Start one task on each node (${flag}); it uses all the GPUs there. ` +
      "If only this one runs, as in a shell or a training job, pass --alone.",
  );
}

function fromTorchrun(env: NodeJS.ProcessEnv): NodePlace {
  requireOneTaskPerNode(Number(env.LOCAL_WORLD_SIZE ?? 1) === 1, "--nproc-per-node 1");
  const node = Number(env.RANK);
  return {
    node,
    nodes: Number(env.WORLD_SIZE),
    host: env.MASTER_ADDR ?? "",
    port: Number(env.MASTER_PORT),
    serve: node === 0 && env.TORCHELASTIC_USE_AGENT_STORE !== "True",
    attempt: env.TORCHELASTIC_RESTART_COUNT ?? "0",
  };
}

/** Higher ids are Slurm's own steps, such as the batch script's. Some versions print them signed, as -5. */
const LAST_NORMAL_STEP = 0xffff_fff0;

/** A batch script has SLURM_NTASKS too, but only srun's tasks are in a normal step. */
function fromSlurm(env: NodeJS.ProcessEnv): NodePlace | undefined {
  const step = Number(env.SLURM_STEP_ID ?? 0);
  if (!(step >= 0 && step <= LAST_NORMAL_STEP)) return undefined;
  const tasks = env.SLURM_STEP_NUM_TASKS ?? (env.SLURM_STEP_ID && env.SLURM_NTASKS);
  if (!tasks) return undefined;
  requireOneTaskPerNode(Number(env.SLURM_STEP_NUM_NODES ?? tasks) === Number(tasks), "--ntasks-per-node 1");
  const node = Number(env.SLURM_PROCID);
  // The port is below those that Linux hands out itself, and differs for jobs and steps that share a node.
  const ownPort = 20_000 + ((Number(env.SLURM_JOB_ID ?? 0) * 16 + step) % 9000);
  return {
    node,
    nodes: Number(tasks),
    host: env.MASTER_ADDR ?? firstHost(env.SLURM_STEP_NODELIST ?? env.SLURM_JOB_NODELIST ?? ""),
    port: Number(env.MASTER_PORT ?? ownPort),
    serve: node === 0,
    attempt: "0",
  };
}

/** The list looks like `gpu[03-05,09],big1`. */
function firstHost(list: string): string {
  return list.replace(/\[(\d+)[^\]]*\]/g, "$1").split(",")[0] ?? "";
}
