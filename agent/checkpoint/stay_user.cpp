// A library that is preloaded into CRIU for a restore. CRIU makes itself root before it opens the job's files
// again, by paths where the job's user may since have put links to anything. With these it stays that user.
#include <cstddef>

extern "C" {

int setuid(unsigned /*user*/) { return 0; }
int setgid(unsigned /*group*/) { return 0; }
int setgroups(std::size_t /*count*/, const unsigned* /*groups*/) { return 0; }
unsigned getuid() { return 0; }
unsigned geteuid() { return 0; }
}
