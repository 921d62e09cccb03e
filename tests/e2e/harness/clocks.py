"""A wrong clock for one process."""

from pathlib import Path

from harness.cluster import run

# libfaketime would shift Asio's timers too, which no wrong clock does.
SHIFTED_CALENDAR = """
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec* now) {
  const int result = syscall(SYS_clock_gettime, clock, now);
  struct stat shift;
  if (clock == CLOCK_REALTIME && syscall(SYS_newfstatat, -1, SHIFT, &shift, 0) == 0)
    now->tv_sec += shift.st_size;
  return result;
}

time_t time(time_t* copy) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return copy ? *copy = now.tv_sec : now.tv_sec;
}
"""


def ahead_by(seconds: int, folder: Path) -> list[str]:
    """Arguments for env(1). The size of the file `shift` is the number of seconds, and may be changed."""
    library, shift = folder / "shift.so", folder / "shift"
    shift.write_bytes(bytes(seconds))
    run("cc", "-shared", "-fPIC", f'-DSHIFT="{shift}"', "-o", library, "-xc", "-", stdin=SHIFTED_CALENDAR)
    return [f"LD_PRELOAD={library}"]
