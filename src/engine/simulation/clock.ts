import { setImmediate as nextTurn } from "node:timers/promises";

/** Time that passes only when nothing else can happen. */
export class VirtualClock {
  /** In seconds. */
  now = 0;
  private readonly alarms: { at: number; ring(): void }[] = [];
  private stirrings = 0;

  until(at: number): Promise<void> {
    this.stir();
    return new Promise((ring) => this.alarms.push({ at: Math.max(this.now, at), ring }));
  }

  /** Whatever may set off more work without an alarm calls this, so that time waits for that work. */
  stir(): void {
    this.stirrings += 1;
  }

  /** Rings the alarms in order, until `work` has ended. */
  async run<T>(work: Promise<T>): Promise<T> {
    let isOver = false;
    const end = (): void => {
      isOver = true;
    };
    work.then(end, end);
    for (await this.settle(); !isOver; await this.settle()) {
      const alarm = this.alarms.sort((a, b) => a.at - b.at).shift();
      if (!alarm) throw new Error("The simulation is stuck.");
      this.now = alarm.at;
      alarm.ring();
    }
    return work;
  }

  /** The pool dispatches a turn after it hears of anything, and that may lead to one more. */
  private async settle(): Promise<void> {
    for (let seen = -1; seen !== this.stirrings; ) {
      seen = this.stirrings;
      for (let turn = 0; turn < 3; turn += 1) await nextTurn();
    }
  }
}
