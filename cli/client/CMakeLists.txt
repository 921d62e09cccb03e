add_library(giveway_client STATIC
  cluster.cpp documents.cpp entries.cpp interrupt.cpp jobs.cpp logs.cpp operator_port.cpp submission.cpp)
target_link_libraries(giveway_client
  PUBLIC giveway_api giveway_kube giveway_text
  PRIVATE giveway_scheduler yaml-cpp)
