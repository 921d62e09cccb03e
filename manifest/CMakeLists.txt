file(GLOB crd_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/crds/*.yaml)
embed(CRDS ${crd_files})
configure_file(crds.cpp.in crds.cpp @ONLY)

add_library(giveway_manifest STATIC
  job_file.cpp partitions.cpp rules.cpp schema.cpp submission.cpp ${CMAKE_CURRENT_BINARY_DIR}/crds.cpp)
target_link_libraries(giveway_manifest PUBLIC giveway_input PRIVATE giveway_text)
