import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** Every tensor of a bfloat16 checkpoint, as `name -> { shape, values }` with float32 values. */
export function readTensors(folder) {
  const tensors = new Map();
  for (const file of readdirSync(folder).filter((name) => name.endsWith(".safetensors"))) {
    const bytes = readFileSync(join(folder, file));
    const start = 8 + Number(bytes.readBigUInt64LE());
    const { __metadata__, ...header } = JSON.parse(bytes.subarray(8, start).toString());
    for (const [name, { shape, data_offsets }] of Object.entries(header)) {
      const [begin, end] = data_offsets;
      const bits = Uint32Array.from(
        { length: (end - begin) / 2 },
        (_, i) => bytes.readUInt16LE(start + begin + 2 * i) << 16,
      );
      tensors.set(name, { shape, values: new Float32Array(bits.buffer) });
    }
  }
  return tensors;
}

/** As one float32 file. */
export function writeTensors(folder, tensors) {
  const header = { __metadata__: { format: "pt" } };
  let offset = 0;
  for (const [name, { shape, values }] of tensors) {
    header[name] = { dtype: "F32", shape, data_offsets: [offset, offset + values.byteLength] };
    offset += values.byteLength;
  }
  const json = JSON.stringify(header);
  const text = Buffer.from(json.padEnd(Math.ceil(json.length / 8) * 8));
  const length = Buffer.alloc(8);
  length.writeBigUInt64LE(BigInt(text.length));
  const data = [...tensors.values()].map(({ values }) =>
    Buffer.from(values.buffer, values.byteOffset, values.byteLength),
  );
  writeFileSync(join(folder, "model.safetensors"), Buffer.concat([length, text, ...data]));
}

/** Exchanges the last two of three dimensions. */
export function transposed({ shape: [count, rows, columns], values }) {
  const size = rows * columns;
  const source = (i) => i - (i % size) + (i % rows) * columns + Math.floor((i % size) / rows);
  return { shape: [count, columns, rows], values: values.map((_, i) => values[source(i)]) };
}
