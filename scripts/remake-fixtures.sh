#!/usr/bin/env bash
# Remakes the toy checkpoints and every expected result, all from the Python reference.
#
#   PYTHON=/path/to/python scripts/remake-fixtures.sh [train] [toy] [wide] [bfloat16] [images] [tokens] [statistics]
#                                                    [formats] [methods] [results] [sampling]
#
# PYTHON needs scripts/reference/requirements.txt, and PYTHON_5, for Qwen3.5, requirements-5.txt. With no step named,
# all run; "train" takes up to 25 minutes a checkpoint. ARCHITECTURES narrows the first four. GELATO_DATA is the folder
# of outside data (docs/internals/development.md).
set -euo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-python3}
screenshots=${GELATO_DATA:-../shared/data}/screenshots
architectures=${ARCHITECTURES:-qwen3-moe qwen3 qwen2.5 qwen3.5 qwen3.5-moe}
export PYTHONPATH=scripts/reference PYTHONDONTWRITEBYTECODE=1 TRANSFORMERS_VERBOSITY=error

# For the architecture in $name.
reference() { if [[ $name == qwen3.5* ]]; then "${PYTHON_5:-$python}" "$@"; else "$python" "$@"; fi; }
answer() { reference scripts/reference/run_reference.py "$@"; }

step_train() {
  for name in $architectures; do
    rm -rf "toy/checkpoints/$name"
    case $name in
      qwen3.5) start=(--steps 1500 --start-from toy/checkpoints/qwen3) ;;
      qwen3.5-moe) start=(--steps 400 --start-from toy/checkpoints/qwen3.5) ;;
      *) start=() ;;
    esac
    OMP_NUM_THREADS=1 reference scripts/reference/fixtures/train_toy.py "$name" "toy/checkpoints/$name" "${start[@]}"
  done
}

step_toy() {
  for name in $architectures; do
    mkdir -p "toy/expected/$name"
    for mode in gta1 gelato gelato-refusal; do
      answer "toy/checkpoints/$name" toy/benchmark/toy-eval.json toy/benchmark/images \
        --prompt-mode "$mode" --out "toy/expected/$name/$mode.toy-eval.jsonl"
      answer "toy/checkpoints/$name" "$screenshots/real-eval.json" "$screenshots" \
        --prompt-mode "$mode" --out "toy/expected/$name/$mode.real-eval.jsonl"
    done
    if [[ $name == qwen3.5* ]]; then
      answer "toy/checkpoints/$name" toy/benchmark/toy-eval.json toy/benchmark/images \
        --thinking --out "toy/expected/$name/thinking.toy-eval.jsonl"
    fi
    # Not the answers in bfloat16, which always have ties.
    if grep -q '"smallest_margin": 0.0,' "toy/expected/$name"/*-eval.jsonl; then
      "$python" scripts/reference/fixtures/break_ties.py "toy/checkpoints/$name"
      architectures=$name step_toy
    fi
  done
}

step_wide() {
  local folder
  folder=$(mktemp -d)
  node scripts/bootstrap.js
  "$python" scripts/reference/fixtures/make_large_screens.py test/fixtures/wide
  for name in $architectures; do
    node test/programs/wide-checkpoint.js "$name" "$folder/$name"
    answer "$folder/$name" test/fixtures/wide/large-eval.json test/fixtures/wide \
      --max-new-tokens 8 --out "test/fixtures/wide/$name.jsonl"
  done
  rm -r "$folder"
}

step_bfloat16() {
  for name in $architectures; do
    answer "toy/checkpoints/$name" toy/benchmark/toy-eval.json toy/benchmark/images \
      --dtype bfloat16 --out "toy/expected/$name/gelato.toy-eval-bfloat16.jsonl"
  done
}

step_images() {
  "$python" scripts/reference/fixtures/make_rare_image_cases.py test/fixtures/rare-image-cases
}

step_tokens() {
  "$python" scripts/reference/fixtures/make_token_cases.py toy/checkpoints/qwen3-moe test/fixtures/token-cases.json
  node scripts/bootstrap.js
  name=qwen3.5 reference scripts/reference/fixtures/make_thinking_cases.py "$screenshots/../configs" test/fixtures/qwen3.5-processor
  name=qwen3.5 reference scripts/reference/fixtures/make_row_prompt_cases.py "$screenshots/../configs" test/fixtures/row-prompts.jsonl
}

step_statistics() {
  "$python" scripts/reference/fixtures/make_statistics_cases.py test/fixtures/statistics-cases.json
}

step_formats() {
  "${PYTHON_5:-$python}" scripts/reference/fixtures/make_adapters.py test/fixtures/adapters
  "${PYTHON_5:-$python}" scripts/reference/fixtures/make_fp8.py test/fixtures/fp8
}

step_methods() {
  "${PYTHON_5:-$python}" scripts/reference/fixtures/make_method_cases.py test/fixtures/methods
}

step_results() {
  "${PYTHON_5:-$python}" scripts/reference/fixtures/make_vlmevalkit_cases.py toy/benchmark/toy-eval.json test/fixtures/other-results
}

step_sampling() {
  "${PYTHON_5:-$python}" scripts/reference/fixtures/make_sampling_cases.py toy/expected/sampling-cases.json
}

for step in ${*:-train toy wide bfloat16 images tokens statistics formats methods results sampling}; do "step_$step"; done
