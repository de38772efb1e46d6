/** The limits are well above real use. They refuse a wrong or damaged file before it costs time or memory. */
import { GIB, MIB } from "./units.js";

export const LIMITS = {
  /** Pillow refuses more, as a decompression bomb. */
  imagePixels: 178_956_970,
  imageBytes: 256 * MIB,
  annotationBytes: 256 * MIB,
  /** This bounds one line, record or element of a file that is read as a stream. */
  rowBytes: 128 * MIB,
  /** Responses, a checkpoint's JSON, and any one part of a log. A string in V8 ends at 512 MiB. */
  jsonBytes: 500 * MIB,
  settingsBytes: MIB,
  nesting: 64,
  instructionBytes: 8192,
  safetensorsHeaderBytes: 16 * MIB,
  /** This bounds one FSDP shard. A tensor takes about 400 bytes and 40 objects. */
  pickleBytes: 64 * MIB,
  pickleObjects: 4_000_000,
  archiveBytes: 64 * GIB,
  archiveEntries: 1_000_000,
  replyBytes: 16 * MIB,
} as const;

export function instructionBytes(instruction: string): number {
  return Buffer.byteLength(instruction.normalize());
}

export function instructionFault(instruction: string): string | undefined {
  const tooLong =
    instruction.length > LIMITS.instructionBytes || instructionBytes(instruction) > LIMITS.instructionBytes;
  return tooLong ? `the instruction is over the limit of ${LIMITS.instructionBytes} bytes. Shorten it` : undefined;
}
