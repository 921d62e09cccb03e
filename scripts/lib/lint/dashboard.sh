# shellcheck shell=bash
# The dashboard's generator, which is JavaScript with types in its comments.

# Enters its folder, and installs the locked packages if they have changed.
enter_dashboard() {
  install_program npm
  cd dashboard || exit
  [[ node_modules/.package-lock.json -nt package-lock.json ]] ||
    npm ci --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel error >&2
}

check_with_dashboard() {
  enter_dashboard
  node_modules/.bin/biome check --error-on-warnings .
  node_modules/.bin/tsc
  node main.js | cmp --silent - ../charts/giveway/files/dashboard.json ||
    die "charts/giveway/files/dashboard.json is not what dashboard/ makes; run: scripts/lint --fix dashboard"
}

fix_dashboard() (
  enter_dashboard
  node_modules/.bin/biome check --write .
  npm run --silent build
)
