target_sources(reconcile_tests PRIVATE ${CMAKE_CURRENT_LIST_DIR}/../kafka/cluster.cpp)
target_link_libraries(reconcile_tests PRIVATE PkgConfig::weir_rdkafka)
