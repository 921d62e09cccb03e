#include "cli/sbatch/batch.hpp"
#include "cli/sbatch/translation.hpp"
#include "tests/fuzz/fuzz.hpp"

void giveway::fuzz::parse(const std::string& text) {
  cli::Batch batch = cli::readBatch(cli::readScript(asFile(text)), "job.sh", {});
  cli::resolveOffline(batch.request);
  cli::jobOf(batch.request, {"/home/ada", "login", {}});
}
