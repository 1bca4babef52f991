#!/bin/bash
# Runs an experiment as a Slurm job array, one shard for each task:
#
#   sbatch --array=1-8 sweep.sbatch EXPERIMENT DIR
#
# The array must count from 1. DIR must be on a file system that all nodes share, and
# quorumlab must be on the PATH. Submitting again resumes any shard that was cut short.
# When all have finished:
#
#   quorumlab report DIR/shard-* --out DIR/merged
#
#SBATCH --job-name=quorumlab
#SBATCH --cpus-per-task=1
#SBATCH --time=01:00:00
set -eu
exec quorumlab run "$1" --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_MAX" --jobs "$SLURM_CPUS_PER_TASK" --out "$2/shard-$SLURM_ARRAY_TASK_ID"
