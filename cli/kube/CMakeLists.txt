# Objects, because the commands' library calls into them.
add_library(giveway_kube_gateway OBJECT
  backup.cpp backup_file.cpp examination.cpp operator_port.cpp reading.cpp writing.cpp)
target_link_libraries(giveway_kube_gateway PUBLIC giveway_client giveway_kube ZLIB::ZLIB)
