#!/bin/bash
# Counts to its argument. It saves its count when warned of a preemption, and goes on from there.
#SBATCH --job-name=count
#SBATCH --qos=scavenger
#SBATCH --time=1:00:00
#SBATCH --signal=B:USR1@60
#SBATCH --open-mode=append
saved=count-$SLURM_JOB_ID.saved
count=0
[[ ! -e $saved ]] || count=$(<"$saved")
trap 'echo "$count" >"$saved"; exit 1' USR1
echo "starting at $count"
while ((count < ${1:-600})); do
  sleep 1
  count=$((count + 1))
done
echo "counted to $count"
