/** Graphics cards are sold in units of 2^30 bytes. */
export const GIB = 2 ** 30;
export const MIB = 2 ** 20;

export function formatBytes(bytes: number): string {
  return bytes >= GIB ? `${(bytes / GIB).toFixed(1)} GiB` : `${(bytes / MIB).toFixed(1)} MiB`;
}

export function percent(share: number): string {
  return `${(share * 100).toFixed(2)}%`;
}

export function tallyText({ correct, total }: { correct: number; total: number }): string {
  return total === 0 ? "none" : `${percent(correct / total)} (${correct}/${total})`;
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

/** Returns a difference of two shares, in percentage points and with its sign. */
export function points(difference: number): string {
  const text = (Math.abs(difference) * 100).toFixed(2);
  return `${difference < 0 && Number(text) > 0 ? "-" : "+"}${text}`;
}
