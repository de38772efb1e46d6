#!/usr/bin/env bash
#SBATCH --job-name=gelato-eval
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=32
#SBATCH --mem=0
#SBATCH --time=01:00:00
#SBATCH --requeue
#
#   sbatch examples/slurm.sbatch CHECKPOINT ANNOTATIONS IMAGES OUTPUT_DIR
#
# Build first, on the login node: GELATO_CUDA=1 gelato-eval setup
# A requeued job goes on where it stopped. --no-kill and --kill-on-bad-exit=0 let node 0 finish if another is lost.
#SBATCH --no-kill
set -euo pipefail

srun --no-kill --kill-on-bad-exit=0 gelato-eval \
  --model "$1" --json-file "$2" --images-dir "$3" --output-dir "$4" \
  --prompt-mode gelato --max-pixels 10000000 --resume
