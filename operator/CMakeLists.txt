add_subdirectory(scheduler)
add_subdirectory(history)

add_library(giveway_controller STATIC
  controller/accounts.cpp controller/catching_up.cpp controller/controller.cpp controller/expiry.cpp controller/finding.cpp
  controller/jobs.cpp controller/metrics.cpp controller/outlook.cpp
  controller/recovery.cpp controller/story.cpp controller/summaries.cpp controller/words.cpp
  mail/letter.cpp mail/news.cpp mail/post.cpp
  nodes/entrances.cpp nodes/examination.cpp nodes/fleet.cpp nodes/logs.cpp nodes/quarantine.cpp nodes/results.cpp nodes/runs.cpp nodes/assignments.cpp
  nodes/verdicts.cpp
  people/archive.cpp people/changes.cpp people/desk.cpp people/directory.cpp people/requests.cpp people/turns.cpp
  people/views.cpp people/waiters.cpp
  pods/neighbours.cpp pods/placeholders.cpp
  store/chronicle.cpp store/events.cpp store/installation.cpp store/leadership.cpp store/recorder.cpp
  store/sealing_key.cpp store/sources.cpp)
target_link_libraries(giveway_controller
  PUBLIC giveway_scheduler giveway_history giveway_net giveway_log
  PRIVATE giveway_manifest giveway_text ${PROMETHEUS_CORE_LIBRARY})

add_executable(giveway-operator
  adapters/agent_port.cpp adapters/api_server.cpp adapters/credentials.cpp adapters/database_threads.cpp
  adapters/mail_thread.cpp adapters/switchboard.cpp adapters/view_port.cpp main.cpp options.cpp)
target_link_libraries(giveway-operator
  PRIVATE giveway_controller giveway_input giveway_kube giveway_http_server giveway_text CLI11::CLI11 CURL::libcurl)
install(TARGETS giveway-operator)
