import { describeError, GelatoError } from "../../support/errors.js";
import { RankProcess } from "../ranks/process.js";
import type { Installation } from "../setup/build.js";
import type { NodePlace } from "./launcher.js";
import { StoreServer } from "./server.js";

/** Node 0 may still be checking images or compiling the engine. */
const CONNECT_SECONDS = 900;
const CALL_SECONDS = 60;

/** This keeps JSON values in c10d's store. It has a process of its own, as the client needs libtorch. */
export class ClusterStore {
  private readonly process: RankProcess;
  private server: StoreServer | undefined;
  private prefix = "gelato-eval/";

  constructor(
    private readonly installation: Installation,
    readonly place: NodePlace,
  ) {
    this.process = new RankProcess(installation);
  }

  async connect(): Promise<void> {
    const { host, port, serve, node, attempt } = this.place;
    if (serve) {
      this.server = new StoreServer(this.installation, port);
      await this.explained(this.server.listening, "Set MASTER_PORT to a free port, the same on every node.");
    }
    await this.explained(this.process.call("openStore", { host, port, timeoutSeconds: CONNECT_SECONDS }));
    // torchrun's store outlives a command. A node's nth command meets the nth of the others.
    this.prefix += `${attempt}/`;
    this.prefix += `${await this.increment(`commands/${node}`)}/`;
  }

  set(key: string, value: unknown): Promise<void> {
    const entry = { key: this.prefix + key, value: JSON.stringify(value) };
    return this.explained(this.process.call("set", entry, CALL_SECONDS));
  }

  /** Returns undefined if the key is not set. "take" also removes it. */
  async read<T>(how: "get" | "take", key: string): Promise<T | undefined> {
    const text = await this.explained(this.process.call(how, { key: this.prefix + key }, CALL_SECONDS));
    return text === undefined ? undefined : JSON.parse(text);
  }

  increment(key: string): Promise<number> {
    return this.explained(this.process.call("increment", { key: this.prefix + key }, CALL_SECONDS));
  }

  async close(): Promise<void> {
    await Promise.all([this.process.kill(), this.server?.close()]);
  }

  private async explained<T>(
    call: Promise<T>,
    remedy = "Check that node 0 is running and that MASTER_ADDR and MASTER_PORT reach it.",
  ): Promise<T> {
    try {
      return await call;
    } catch (error) {
      const { host, port } = this.place;
      throw new GelatoError(
        "ENGINE_FAILED",
        `The nodes' store at ${host}:${port} failed: ${describeError(error).split("\n")[0]}\n${remedy}`,
      );
    }
  }
}
