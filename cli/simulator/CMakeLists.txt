add_library(giveway_simulator STATIC history.cpp simulation.cpp trace.cpp)
target_link_libraries(giveway_simulator PUBLIC giveway_scheduler PRIVATE giveway_input)

# embed(VARIABLE FILE...): the files as a list of C++ string literals, read again whenever one changes.
function(embed variable)
  set(literals "")
  foreach(file IN LISTS ARGN)
    file(READ ${file} text)
    string(APPEND literals "R\"embedded(${text})embedded\",\n")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  set(${variable} "${literals}" PARENT_SCOPE)
endfunction()

file(GLOB crd_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/crds/*.yaml)
embed(CRDS ${crd_files})
embed(TIERS ${PROJECT_SOURCE_DIR}/deploy/tiers.yaml)
embed(STYLE ${CMAKE_CURRENT_SOURCE_DIR}/page.css)
configure_file(embedded.cpp.in embedded.cpp @ONLY)

add_library(giveway_simulate_command STATIC
  chart.cpp chart_load.cpp chart_runs.cpp command.cpp html.cpp page.cpp report.cpp
  report_json.cpp rules.cpp scenario.cpp schema.cpp ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp)
target_link_libraries(giveway_simulate_command PRIVATE giveway_simulator giveway_input giveway_terminal)
