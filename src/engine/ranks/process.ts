import { type ChildProcess, fork } from "node:child_process";
import type { Socket } from "node:net";
import { join } from "node:path";
import { closedError, describeError, GelatoError } from "../../support/errors.js";
import { PACKAGE_ROOT } from "../../support/package.js";
import { closingOnAbort } from "../../support/stopping.js";
import type { Installation } from "../setup/build.js";
import { libraryPath } from "../setup/inspect.js";
import { HEARTBEAT_MS, type Rank, type RankCall, type RankCalls, type RankMethod, type RankReply } from "./protocol.js";

const MOST_SILENT_BEATS = 30;
const KEPT_OUTPUT = 4000;
const DEFAULT_ENVIRONMENT = {
  // NCCL connects at once, so that its buffers are taken before the cache is sized.
  NCCL_RUNTIME_CONNECT: "0",
  // Large tensors on the host get huge pages, which spares faults and misses of the TLB.
  THP_MEM_ALLOC_ENABLE: "1",
};

/** Someone else has killed the rank, as the kernel does when the host runs out of memory. No op is to blame. */
export class KilledError extends GelatoError {}

interface Pending {
  resolve(result: unknown): void;
  reject(error: GelatoError): void;
  /** Time is counted in heartbeats, so that a suspended machine does not look hung. */
  beatsLeft: number;
}

/** The coordinator's handle on a rank process. It keeps the event loop alive only while a call is under way. */
export class RankProcess implements Rank {
  readonly ended: Promise<GelatoError>;
  private readonly child: ChildProcess;
  private readonly pending = new Map<number, Pending>();
  private nextId = 0;
  private output = "";
  /** Counting starts at the first reply, since loading libtorch from a cold disk blocks the heartbeat. */
  private silentBeats: number | undefined;
  private reason: GelatoError | undefined;

  constructor({ libtorch, engineAddon, imageAddon }: Installation) {
    const libraries = libraryPath(libtorch);
    this.child = fork(join(PACKAGE_ROOT, "dist/engine/ranks/main.js"), [engineAddon, imageAddon], {
      // A replica never spans machines, so NCCL needs no interface but loopback.
      env: { ...DEFAULT_ENVIRONMENT, ...process.env, NCCL_SOCKET_IFNAME: "lo", LD_LIBRARY_PATH: libraries },
      execArgv: [],
      serialization: "advanced",
      stdio: ["ignore", "pipe", "pipe", "ipc"],
      detached: true, // Ctrl-C is for the coordinator to handle
    });
    for (const stream of [this.child.stdout, this.child.stderr]) {
      stream?.on("data", (chunk) => {
        this.output = (this.output + chunk).slice(-KEPT_OUTPUT);
      });
    }
    this.child.on("message", (reply: RankReply) => this.receive(reply));
    const watch = setInterval(() => this.countBeat(), HEARTBEAT_MS).unref();
    this.ended = new Promise((resolve) => {
      const end = (how: string, Failure = GelatoError): void => {
        clearInterval(watch);
        const lastWords = this.output.trim().split("\n").slice(-5).join("\n");
        this.reason ??= new Failure("ENGINE_CRASHED", `A rank process ${how}${lastWords && `:\n${lastWords}`}`);
        for (const call of this.pending.values()) call.reject(this.reason);
        this.pending.clear();
        resolve(this.reason);
      };
      this.child.on("error", (error) => this.child.pid === undefined && end(`did not start (${describeError(error)})`));
      this.child.on("close", (status, signal) =>
        end(
          signal ? `was ended by ${signal}` : `exited with status ${status}`,
          signal === "SIGKILL" ? KilledError : GelatoError,
        ),
      );
    });
    this.holdEventLoop(false);
  }

  call<M extends RankMethod>(
    method: M,
    argument: Parameters<RankCalls[M]>[0],
    timeoutSeconds = Number.POSITIVE_INFINITY,
  ): ReturnType<RankCalls[M]> {
    return new Promise((resolve, reject) => {
      if (this.reason) return reject(this.reason);
      const call: RankCall = { id: this.nextId++, method, argument };
      this.pending.set(call.id, { resolve, reject, beatsLeft: (timeoutSeconds * 1000) / HEARTBEAT_MS });
      this.holdEventLoop(true);
      this.child.send(call, () => {}); // a broken pipe shows as the process's end
    }) as ReturnType<RankCalls[M]>;
  }

  async kill(reason = closedError()): Promise<void> {
    this.reason ??= reason;
    this.holdEventLoop(true);
    this.child.kill("SIGKILL");
    await this.ended;
  }

  private receive(reply: RankReply): void {
    if (reply !== "alive" || this.silentBeats !== undefined) this.silentBeats = 0;
    if (reply === "alive") return;
    const call = this.pending.get(reply.id);
    this.pending.delete(reply.id);
    if (this.pending.size === 0 && !this.reason) this.holdEventLoop(false);
    if ("error" in reply) call?.reject(new GelatoError(reply.error.code, reply.error.message));
    else call?.resolve(reply.result);
  }

  private countBeat(): void {
    const silent = this.silentBeats !== undefined && ++this.silentBeats > MOST_SILENT_BEATS;
    const late = [...this.pending.values()].filter((call) => --call.beatsLeft < 0).length > 0;
    if (silent) void this.kill(new GelatoError("ENGINE_CRASHED", "A rank process stopped responding"));
    else if (late) void this.kill(new GelatoError("ENGINE_CRASHED", "A rank process took longer than --step-timeout"));
  }

  private holdEventLoop(hold: boolean): void {
    const { child } = this;
    for (const handle of [child, child.channel, child.stdout as Socket | null, child.stderr as Socket | null]) {
      handle?.[hold ? "ref" : "unref"]();
    }
  }
}

/** Asks a short-lived rank process, since only it may load libtorch. */
export async function askOnce<M extends RankMethod>(
  installation: Installation,
  method: M,
  argument: Parameters<RankCalls[M]>[0],
  signal?: AbortSignal,
): Promise<Awaited<ReturnType<RankCalls[M]>>> {
  const rank = new RankProcess(installation);
  const ask = async (): Promise<Awaited<ReturnType<RankCalls[M]>>> => await rank.call(method, argument);
  return closingOnAbort(signal, () => rank.kill(), ask);
}
