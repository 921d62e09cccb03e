#!/bin/bash
# Ten tasks, three at a time, on whatever is idle. Each writes to a file of its own.
#SBATCH --job-name=squares
#SBATCH --array=1-10%3
#SBATCH --qos=scavenger
#SBATCH --time=5
#SBATCH --output=squares/%a.out
echo $((SLURM_ARRAY_TASK_ID ** 2))
