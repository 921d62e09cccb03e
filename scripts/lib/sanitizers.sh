# shellcheck shell=bash
# Gathers the sanitizers' reports in files: nobody hears a supervisor, and no test looks at every exit code.

judge_reports() {
  local reports=("$report_folder"/*)
  if ((${#reports[@]})); then
    cat -- "${reports[@]}" >&2
    note "the sanitizers wrote ${#reports[@]} reports, which are in $report_folder"
    exit 1
  fi
  rmdir -- "$report_folder"
}

fail_on_sanitizer_reports() {
  report_folder=$(mktemp --directory --tmpdir giveway-reports-XXXXXX)
  chmod 1777 "$report_folder" # jobs' users write there too
  local log="log_path='$report_folder/report'" known=$repository/tests/sanitizers
  export ASAN_OPTIONS=$log UBSAN_OPTIONS=$log:print_stacktrace=1
  export LSAN_OPTIONS="suppressions='$known/leaks.txt':print_suppressions=0"
  export TSAN_OPTIONS="$log:suppressions='$known/races.txt'"
  on_exit judge_reports
}
