add_library(giveway_kube STATIC
  client.cpp config.cpp credentials.cpp exec_plugin.cpp informer.cpp kubeconfig.cpp)
target_link_libraries(giveway_kube PUBLIC giveway_https_client giveway_input)
