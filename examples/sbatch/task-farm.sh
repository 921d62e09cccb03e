#!/bin/bash
# Eight steps on four CPUs: those that do not fit yet wait their turn.
#SBATCH --job-name=farm
#SBATCH --ntasks=4
#SBATCH --time=5
for sample in {1..8}; do
  srun --nodes=1 --ntasks=1 --exact echo "sample $sample is done" &
done
wait
