find_package(simdjson REQUIRED)

# Each *_fuzz.cpp is one libFuzzer program. The `fuzz` preset instruments the library for them.
file(GLOB sources CONFIGURE_DEPENDS *_fuzz.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  weir_configure(${name})
  weir_use_internals(${name})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endforeach()
target_link_libraries(json_fuzz PRIVATE simdjson::simdjson)
