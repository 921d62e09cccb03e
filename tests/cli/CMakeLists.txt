giveway_test(cli_test SOURCES listing_test.cpp sbatch_test.cpp LIBRARIES giveway_slurm)
