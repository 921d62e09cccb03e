add_subdirectory(scheduler)

add_library(giveway_controller STATIC
  accounts.cpp controller.cpp events.cpp fleet.cpp installation.cpp jobs.cpp leadership.cpp logs.cpp
  metrics.cpp quarantine.cpp recorder.cpp runs.cpp sealing_key.cpp verdicts.cpp)
target_link_libraries(giveway_controller
  PUBLIC giveway_scheduler giveway_net giveway_log
  PRIVATE ${PROMETHEUS_CORE_LIBRARY})

add_executable(giveway-operator agent_port.cpp api_server.cpp log_port.cpp main.cpp options.cpp)
target_link_libraries(giveway-operator PRIVATE giveway_controller giveway_input giveway_kube giveway_http_server CLI11::CLI11)
install(TARGETS giveway-operator)
