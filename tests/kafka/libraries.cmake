target_link_libraries(kafka_tests PRIVATE PkgConfig::weir_rdkafka)
