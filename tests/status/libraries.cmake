target_sources(status_tests PRIVATE ${PROJECT_SOURCE_DIR}/tools/weir/status/history.cpp)
target_include_directories(status_tests PRIVATE ${PROJECT_SOURCE_DIR}/tools/weir)
