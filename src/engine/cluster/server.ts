import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { describeError } from "../../support/errors.js";
import type { Installation } from "../setup/build.js";
import { libraryPath } from "../setup/inspect.js";

/** libtorch's warnings come before the cause of a failure. */
const LOG_LINES = /^\[[IWE]\d{3,4} .*$/gm;

/** This process serves c10d's store; see native/parallel/server. It ends when this process does. */
export class StoreServer {
  /** Rejects, with the cause, if it cannot. */
  readonly listening: Promise<void>;
  private readonly child: ChildProcessWithoutNullStreams;
  private readonly ended: Promise<string>;

  constructor({ libtorch, storeServer }: Installation, port: number) {
    this.child = spawn(storeServer, [String(port)], {
      env: { ...process.env, LD_LIBRARY_PATH: libraryPath(libtorch) },
      detached: true, // Ctrl-C is for the coordinator to handle
    });
    let errors = "";
    this.child.stderr.on("data", (chunk) => {
      errors += chunk;
    });
    this.ended = new Promise((resolve) => {
      this.child.on("error", (error) => resolve(`its server did not start (${describeError(error)})`));
      this.child.on("close", (status, signal) => {
        const cause = errors.replace(LOG_LINES, "").trim();
        resolve(cause || `its server ended (${signal ?? status})`);
      });
    });
    this.listening = new Promise((resolve, reject) => {
      this.child.stdout.once("data", () => resolve());
      void this.ended.then((cause) => reject(new Error(cause)));
    });
  }

  async close(): Promise<void> {
    this.child.kill("SIGKILL");
    await this.ended;
  }
}
