# shellcheck shell=sh
# A job whose script begins with `#!/bin/bash -l` has its PATH reset by /etc/profile, and would lose its srun.
[ -z "${GIVEWAY_SRUN-}" ] || PATH=${GIVEWAY_SRUN%/*}:$PATH
