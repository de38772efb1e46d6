import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** Every tensor of a checkpoint, as `name -> { shape, values }`. The values are float32, or the bytes of FP8. */
export function readTensors(folder) {
  const tensors = new Map();
  for (const file of readdirSync(folder).filter((name) => name.endsWith(".safetensors"))) {
    const bytes = readFileSync(join(folder, file));
    const start = 8 + Number(bytes.readBigUInt64LE());
    const { __metadata__, ...header } = JSON.parse(bytes.subarray(8, start).toString());
    for (const [name, { dtype, shape, data_offsets }] of Object.entries(header)) {
      const [begin, end] = data_offsets;
      if (dtype === "F8_E4M3") {
        tensors.set(name, { shape, values: Uint8Array.from(bytes.subarray(start + begin, start + end)) });
        continue;
      }
      const width = dtype === "F32" ? 4 : 2;
      const bits = Uint32Array.from(
        { length: (end - begin) / width },
        (_, i) => bytes.readUIntLE(start + begin + width * i, width) << (32 - 8 * width),
      );
      tensors.set(name, { shape, values: new Float32Array(bits.buffer) });
    }
  }
  return tensors;
}

/** As one file. */
export function writeTensors(folder, tensors, file = "model.safetensors") {
  const header = { __metadata__: { format: "pt" } };
  let offset = 0;
  for (const [name, { shape, values }] of tensors) {
    header[name] = {
      dtype: values instanceof Uint8Array ? "F8_E4M3" : "F32",
      shape,
      data_offsets: [offset, offset + values.byteLength],
    };
    offset += values.byteLength;
  }
  const json = JSON.stringify(header);
  const text = Buffer.from(json.padEnd(Math.ceil(json.length / 8) * 8));
  const length = Buffer.alloc(8);
  length.writeBigUInt64LE(BigInt(text.length));
  const data = [...tensors.values()].map(({ values }) =>
    Buffer.from(values.buffer, values.byteOffset, values.byteLength),
  );
  writeFileSync(join(folder, file), Buffer.concat([length, text, ...data]));
}

/** Exchanges the last two of three dimensions. */
export function transposed({ shape: [count, rows, columns], values }) {
  const size = rows * columns;
  const source = (i) => i - (i % size) + (i % rows) * columns + Math.floor((i % size) / rows);
  return { shape: [count, columns, rows], values: values.map((_, i) => values[source(i)]) };
}
