#!/bin/bash
#SBATCH --job-name=cpu-detect
#SBATCH --nodes=2
#SBATCH --ntasks=2
#SBATCH --mem=50G
#SBATCH --cpus-per-task=32
#SBATCH --partition=compute
srun conda run -n fires3.7 python detector.py
