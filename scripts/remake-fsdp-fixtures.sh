#!/usr/bin/env bash
# Remakes test/fixtures/fsdp through torch's own FSDP. The ZIP64 case needs 4 GiB of room for a moment.
#
#   scripts/remake-fsdp-fixtures.sh PYTHON_WITH_TORCH_2_8 PYTHON_WITH_THE_NEWEST_TORCH
set -euo pipefail
cd "$(dirname "$0")/.."
fixtures=test/fixtures/fsdp
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

# PYTHON CHECKPOINT FOLDER FLAGS...
save() {
  "$1" scripts/reference/make_fsdp_shards.py "$2" "$work/step" "${@:4}"
  mkdir -p "$3"
  mv "$work"/step/actor/*.pt "$3"
  rm -r "$work/step"
}

mkdir "$work/small"
node --input-type=module -e '
  import { writeTensors } from "./test/helpers/safetensors.js";
  import { SMALL_TENSORS } from "./test/helpers/shards.js";
  writeTensors(process.argv[1], SMALL_TENSORS);
' "$work/small"

rm -rf "$fixtures"
for python in "$1" "$2"; do
  small=$fixtures/small/$("$python" -c 'import torch; print("torch-" + ".".join(torch.__version__.split(".")[:2]))')
  save "$python" "$work/small" "$small-fsdp1-plain" --fsdp 1 --ranks 1
  save "$python" "$work/small" "$small-fsdp1-ddp-bfloat16" --fsdp 1 --ranks 8 --replicas 2 --dtype bfloat16
  save "$python" "$work/small" "$small-fsdp2" --ranks 8
  save "$python" "$work/small" "$small-fsdp2-even-one-storage" --ranks 3 --even --one-storage
done
save "$1" "$work/small" "$fixtures/sharded-tensor" --fsdp 1 --ranks 2 --no-mesh
save "$1" test/fixtures/format-1/checkpoint "$fixtures/toy" --fsdp 1 --ranks 3
save "$1" "$work/small" "$work/large" --ranks 1 --zip64
{ head -c 8192 "$work"/large/*.pt && tail -c +$((2 ** 32 + 1)) "$work"/large/*.pt; } >"$fixtures/zip64-without-zeros.bin"
