add_library(giveway_slurm STATIC
  commands.cpp job_row.cpp listing.cpp report.cpp sacct.cpp sbatch.cpp scontrol.cpp sinfo.cpp squeue.cpp)
target_link_libraries(giveway_slurm PUBLIC giveway_sbatch)
