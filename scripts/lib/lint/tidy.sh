# shellcheck shell=bash
# clang-tidy spends most of its time in headers, so it takes the build's batches of sources, and this remembers
# those that were clean.

tidy_cache=$(cache_folder)/clang-tidy

# Prints a line of JSON for each translation unit: its source, its flags and every file that it reads.
# One that cannot be scanned is left out, with an error, and require_built then names its source.
scan_translation_units() {
  local database=build/compile_commands.json
  { clang-scan-deps-19 -compilation-database "$database" -format experimental-full || true; } |
    jq --compact-output '."translation-units"[].commands[]
      | {source: ."input-file", flags: ."command-line", files: (."file-deps" | unique)}'
}

# Keeps the units that read any of these files.
units_reading() {
  jq --compact-output 'select(any(.files[]; IN($ARGS.positional[])))' --args "${@/#/$repository/}"
}

# clang-tidy sees only what the build compiles, and nothing may slip past it that way.
require_built() {
  local units=$1 file status=0
  jq --raw-output '.files[]' "$units" | sort -u >"$scratch/read"
  for file in "${@:2}"; do
    grep -qxF -- "$repository/$file" "$scratch/read" && continue
    note "$file: clang-tidy cannot check it, because no source that compiles is or includes it"
    status=1
  done
  return "$status"
}

tidy_setup() {
  clang-tidy-19 --version | sed '/Host CPU/d'
  project_files .clang-tidy '*/.clang-tidy' | xargs -0 sha256sum
}

# Paths are made relative, and a batch's own file is left out, so that every clone finds the same key.
unit_key() {
  local unit=$1
  {
    cat "$scratch/setup"
    jq --arg root "$repository" '.flags[] | split($root) | join(".")' <<<"$unit"
    jq --arg root "$repository" --raw-output '.files | map(ltrimstr($root + "/")) | sort[]' <<<"$unit" |
      sed '\,/Unity/,d' |
      xargs --delimiter '\n' sha256sum
  } | sha256sum | cut -d ' ' -f 1
}

# A batch includes its sources, but some checks look only at the main file. So this prints the sources as one
# file, without the includes that an earlier source has, and with a line to say where each begins.
join_batch() {
  local sources
  mapfile -t sources < <(sed -n 's/^#include "\(.*\)"$/\1/p' "$1")
  awk 'FNR == 1 { print "// source: " FILENAME }
    /^#include / { if ($2 in first && first[$2] != FILENAME) $0 = ""; else first[$2] = FILENAME }
    { print }' "${sources[@]}"
}

# Gives each finding in the joined file the name and the line of its own source.
name_sources() {
  awk -v joined="$1:" 'FNR == NR { if (sub(/^\/\/ source: /, "")) { name = $0; begin = FNR }
      place[FNR] = name ":" FNR - begin; next }
    index($0, joined) == 1 { rest = substr($0, length(joined) + 1); $0 = place[rest + 0] substr(rest, index(rest, ":")) }
    { print }' "$1" -
}

tidy_unit() {
  local unit=$1 source key findings joined overlay=()
  source=$(jq --raw-output .source <<<"$unit")
  key=$(unit_key "$unit")
  [[ ! -e $tidy_cache/$key ]] || return 0
  echo "clang-tidy ${source#"$repository"/}"
  joined=$scratch/$key.cpp
  : >"$joined"
  if [[ $source == */Unity/* ]]; then
    join_batch "$source" >"$joined"
    jq --null-input --arg source "$source" --arg joined "$joined" \
      '{version: 0, roots: [{type: "file", name: $source, "external-contents": $joined}]}' >"$joined.json"
    overlay=(--vfsoverlay "$joined.json")
  fi
  # Clang faults std::stable_sort for what libstdc++ 12 does inside it. GCC checks our own deprecated calls.
  if ! findings=$(clang-tidy-19 -p build --config-file .clang-tidy "${overlay[@]}" --quiet --warnings-as-errors '*' \
    --extra-arg -Wno-deprecated-declarations "$source" 2>&1); then
    if [[ -s $joined ]]; then name_sources "$joined" <<<"$findings"; else echo "$findings"; fi
    return 1
  fi
  # A file that was edited meanwhile may not be the one that was checked.
  [[ $(unit_key "$unit") != "$key" ]] || touch "$tidy_cache/$key"
}

# Counts the units that pass, so that one that dies unheard is a failure too.
tidy_units() {
  local units=$1 unit cores passed=$scratch/passed
  cores=$(nproc)
  : >"$passed"
  while read -r unit; do
    while (($(jobs -pr | wc -l) >= cores)); do wait -n || true; done
    (
      tidy_unit "$unit"
      echo >>"$passed"
    ) &
  done <"$units"
  wait
  (($(wc -l <"$passed") == $(wc -l <"$units")))
}

check_with_clang_tidy() {
  install_packages build
  cmake --preset default --log-level WARNING >/dev/null
  mkdir -p -- "$tidy_cache"
  tidy_setup >"$scratch/setup"
  scan_translation_units | units_reading "$@" >"$scratch/units"
  tidy_units "$scratch/units"
  require_built "$scratch/units" "$@"
}
