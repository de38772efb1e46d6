import { isDeepStrictEqual } from "node:util";
import { checkpointError } from "../../../support/errors.js";
import type { StoredTensor, StoredValues } from "../stored-tensor.js";
import { MERGE_OR_SERVE } from "./settings.js";

/** Experts that are stored one by one, as the [experts, out, in] that PEFT trained. Each is one matrix or two. */
export function fuseExperts(name: string, experts: StoredTensor[][]): StoredTensor {
  const [first, ...others] = experts.flat() as [StoredTensor, ...StoredTensor[]];
  const describeStorage = ({ dtype, scale }: StoredTensor): unknown => [dtype, scale?.block, scale?.values.dtype];
  const [rows = 1, columns = 1] = first.shape;
  const [blockRows = 1, blockColumns = 1] = first.scale?.block ?? [];
  const splitsBlock = experts[0]?.length !== 1 && rows % blockRows !== 0;
  if (splitsBlock || others.some((one) => !isDeepStrictEqual(describeStorage(one), describeStorage(first))))
    throw checkpointError(
      `The base stores the experts of ${name} so that an adapter cannot be added. ${MERGE_OR_SERVE}`,
    );

  const fused = { ...stacked(experts, rows, columns), name, transposed: true };
  if (!first.scale) return fused;
  const scales = experts.map((parts) => parts.flatMap(({ scale }) => scale?.values ?? []));
  const values = stacked(scales, Math.ceil(rows / blockRows), Math.ceil(columns / blockColumns));
  return { ...fused, scale: { values, block: [1, blockRows, blockColumns] } };
}

/** Each part counts as [rows, columns], even a scale that is stored with fewer dimensions. */
function stacked(experts: StoredValues[][], rows: number, columns: number): StoredValues {
  const parts = experts[0] as [StoredValues];
  const pieces = experts.flatMap((own, expert) =>
    own.flatMap(({ pieces }, part) =>
      pieces.map(({ start: [row = 0, column = 0], shape: [height = 1, width = 1], ...place }) => ({
        ...place,
        start: [expert, part * rows + row, column],
        shape: [1, height, width],
      })),
    ),
  );
  const [{ dtype, roundedTo }] = parts;
  return { dtype, roundedTo, shape: [experts.length, parts.length * rows, columns], pieces };
}
