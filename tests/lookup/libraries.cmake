target_link_libraries(lookup_tests PRIVATE PkgConfig::weir_hiredis PkgConfig::weir_cpp-httplib)
