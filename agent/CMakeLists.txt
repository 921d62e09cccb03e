set(system_sources
  steps/limits.cpp steps/wire.cpp
  system/file_pattern.cpp system/output_file.cpp system/posix.cpp system/pumping.cpp system/unix_socket.cpp)
add_library(giveway_system STATIC ${system_sources})
target_link_libraries(giveway_system PRIVATE giveway_text)
set(srun_sources
  srun/layout_options.cpp srun/options.cpp srun/printer.cpp srun/signals.cpp srun/step.cpp srun/terminal.cpp)
add_library(giveway_srun STATIC ${srun_sources})
target_link_libraries(giveway_srun PUBLIC giveway_options giveway_system)

# Static, so that it runs in any container. That rules out sanitizers and Debian's shared fmt, so it compiles
# the sources that it shares for itself.
add_executable(giveway-srun srun/main.cpp ${srun_sources} ${system_sources}
  ../options/arguments.cpp ../options/job_options.cpp ../options/memory.cpp ../options/times.cpp
  ../text/terminal.cpp ../text/words.cpp)
target_compile_definitions(giveway-srun PRIVATE FMT_HEADER_ONLY GIVEWAY_VERSION="${PROJECT_VERSION}")
target_compile_options(giveway-srun PRIVATE -fno-sanitize=all -ffunction-sections)
target_link_options(giveway-srun PRIVATE -fno-sanitize=all -static -s LINKER:--gc-sections)

add_library(stay_user MODULE checkpoint/stay_user.cpp)
target_compile_options(stay_user PRIVATE -fno-sanitize=all)
target_link_options(stay_user PRIVATE -fno-sanitize=all -nostdlib -s)
set(stay_user ${CMAKE_CURRENT_BINARY_DIR}/libstay_user.so)
set_source_files_properties(checkpoint/stay_user_bytes.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
  COMPILE_DEFINITIONS GIVEWAY_STAY_USER="${stay_user}" OBJECT_DEPENDS ${stay_user})

add_library(giveway_agent STATIC
  binding/cpu_layout.cpp binding/gpu_layout.cpp binding/machine.cpp
  checkpoint/criu.cpp checkpoint/fitness.cpp checkpoint/stay_user_bytes.cpp checkpoint/store.cpp
  daemon/allotment.cpp daemon/dump_sweeper.cpp daemon/gpu_list.cpp daemon/gpus.cpp daemon/hardware.cpp
  daemon/health_check.cpp daemon/invitations.cpp daemon/look_ups.cpp daemon/nursery.cpp daemon/process_launcher.cpp
  daemon/run_table.cpp daemon/session.cpp daemon/user_socket.cpp
  state/records.cpp state/run_store.cpp state/state_folder.cpp
  isolation/cgroup_enclosure.cpp isolation/cgroup_files.cpp isolation/cgroup_tree.cpp
  isolation/delegation.cpp isolation/devices.cpp
  isolation/memory_cgroup.cpp isolation/private_tmp.cpp isolation/process_space.cpp isolation/session_enclosure.cpp
  isolation/shared_memory.cpp isolation/user.cpp isolation/user_database.cpp
  steps/allocation.cpp steps/coordinator.cpp steps/measuring.cpp steps/mpi_link.cpp steps/service.cpp
  steps/task_host.cpp steps/task_program.cpp steps/visitor.cpp steps/visits.cpp
  supervisor/agent_link.cpp supervisor/children.cpp supervisor/container.cpp supervisor/ending.cpp
  supervisor/environment.cpp supervisor/freezing.cpp supervisor/hooks.cpp supervisor/launching.cpp
  supervisor/image_cache.cpp supervisor/image_tag.cpp supervisor/log_reader.cpp supervisor/login.cpp supervisor/memory_warden.cpp
  supervisor/output.cpp supervisor/program.cpp supervisor/supervisor.cpp supervisor/workload.cpp system/site_program.cpp)
target_link_libraries(giveway_agent
  PUBLIC giveway_api giveway_input giveway_log giveway_net giveway_system
  PRIVATE giveway_text ${HWLOC_LIBRARY} ${MOUNT_LIBRARY} ZLIB::ZLIB)
add_dependencies(giveway_agent stay_user)
list(JOIN GIVEWAY_SLURM_NAMES " " slurm_names)
target_compile_definitions(giveway_agent PRIVATE GIVEWAY_SLURM_NAMES="${slurm_names}")

add_library(giveway_pmi STATIC pmi/exchange.cpp pmi/pmi_server.cpp)
target_link_libraries(giveway_pmi PUBLIC giveway_net giveway_system)
# A node runs it outside the agent's container, so it needs few of the node's libraries.
add_executable(giveway-pmi pmi/main.cpp pmi/pmix_server.cpp ../text/terminal.cpp ../text/words.cpp)
target_include_directories(giveway-pmi SYSTEM PRIVATE ${PMIX_INCLUDE_DIRS})
target_link_libraries(giveway-pmi PRIVATE giveway_pmi ${PMIX_LIBRARY})
foreach(target giveway_system giveway_pmi giveway-pmi)
  target_compile_definitions(${target} PRIVATE FMT_HEADER_ONLY)
endforeach()

add_executable(giveway-agent main.cpp daemon/options.cpp)
target_link_libraries(giveway-agent PRIVATE giveway_agent CLI11::CLI11)
add_dependencies(giveway-agent giveway-client giveway-pmi giveway-srun)
install(TARGETS giveway-agent giveway-pmi giveway-srun)
