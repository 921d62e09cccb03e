add_compile_options($<$<CONFIG:Release>:-O1>)
embed(RULES ${PROJECT_SOURCE_DIR}/deploy/rbac.yaml ${PROJECT_SOURCE_DIR}/deploy/policies.yaml
  ${PROJECT_SOURCE_DIR}/deploy/mutations.yaml)
embed(TIERS ${PROJECT_SOURCE_DIR}/deploy/tiers.yaml)
configure_file(embedded.cpp.in embedded.cpp @ONLY)

add_library(giveway_server STATIC
  chores.cpp credentials.cpp definitions.cpp folder.cpp invitation.cpp keeper.cpp lifecycle.cpp objects.cpp
  parts.cpp processes.cpp readiness.cpp
  pilot/allocation.cpp pilot/manager.cpp pilot/plan.cpp pilot/slurm.cpp pilot/wishes.cpp pilot/work.cpp
  ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp)
set_target_properties(giveway_server PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(giveway_server
  PUBLIC giveway_kube giveway_log giveway_manifest giveway_options giveway_system)
list(JOIN GIVEWAY_SLURM_NAMES " " slurm_names)
target_compile_definitions(giveway_server PRIVATE GIVEWAY_SLURM_NAMES="${slurm_names}")

add_executable(giveway-server main.cpp)
target_link_libraries(giveway-server PRIVATE giveway_server CLI11::CLI11)
install(TARGETS giveway-server)
