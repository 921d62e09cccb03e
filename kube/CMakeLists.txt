add_library(giveway_kube STATIC
  client.cpp config.cpp credentials.cpp exec_plugin.cpp informer.cpp kubeconfig.cpp subprocess.cpp)
target_link_libraries(giveway_kube PUBLIC giveway_https_client nlohmann_json::nlohmann_json PRIVATE yaml-cpp)
