set(system_sources
  steps/limits.cpp steps/wire.cpp
  system/file_pattern.cpp system/output_file.cpp system/posix.cpp system/unix_socket.cpp)
add_library(giveway_system STATIC ${system_sources})

# Static, so that it runs in any container. That rules out sanitizers and Debian's shared fmt, so it compiles
# the sources that it shares for itself.
add_executable(giveway-srun srun/main.cpp srun/options.cpp srun/printer.cpp ${system_sources}
  ../options/arguments.cpp ../options/job_options.cpp ../options/memory.cpp ../text/terminal.cpp ../text/words.cpp)
target_compile_definitions(giveway-srun PRIVATE FMT_HEADER_ONLY GIVEWAY_VERSION="${PROJECT_VERSION}")
target_compile_options(giveway-srun PRIVATE -fno-sanitize=all -ffunction-sections)
target_link_options(giveway-srun PRIVATE -fno-sanitize=all -static -s LINKER:--gc-sections)

add_library(giveway_agent STATIC
  daemon/gpus.cpp daemon/hardware.cpp daemon/nursery.cpp daemon/process_launcher.cpp daemon/run_table.cpp
  daemon/session.cpp
  state/records.cpp state/run_store.cpp state/state_folder.cpp
  isolation/cgroup_enclosure.cpp isolation/cgroup_files.cpp isolation/cgroup_tree.cpp
  isolation/session_enclosure.cpp isolation/shared_memory.cpp isolation/user.cpp
  steps/allocation.cpp steps/coordinator.cpp steps/service.cpp steps/task_host.cpp
  supervisor/agent_link.cpp supervisor/children.cpp supervisor/container.cpp supervisor/environment.cpp
  supervisor/image_cache.cpp supervisor/image_tag.cpp supervisor/log_reader.cpp supervisor/output.cpp
  supervisor/program.cpp supervisor/supervisor.cpp supervisor/workload.cpp)
target_link_libraries(giveway_agent
  PUBLIC giveway_api giveway_input giveway_log giveway_net giveway_system
  PRIVATE giveway_text ${HWLOC_LIBRARY} ${MOUNT_LIBRARY})

add_executable(giveway-agent main.cpp daemon/options.cpp)
target_link_libraries(giveway-agent PRIVATE giveway_agent CLI11::CLI11)
add_dependencies(giveway-agent giveway-srun)
install(TARGETS giveway-agent giveway-srun)
