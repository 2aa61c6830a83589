find_package(Threads REQUIRED)
find_package(Boost 1.74 CONFIG REQUIRED)
find_package(fmt REQUIRED)
find_package(simdjson REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(date REQUIRED)
find_package(FastFloat REQUIRED)
find_package(ZLIB REQUIRED)
find_package(zstd CONFIG REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
# What connectors share needs no client library, and is part of the engine.
list(FILTER sources EXCLUDE REGEX "/connectors/(kafka/|redis/|sqlite/|mysql/|hbase/|all_connectors)[^/]*$")
add_library(weir STATIC ${sources})
add_library(weir::weir ALIAS weir)
weir_configure(weir)
set_target_properties(weir PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
set_source_files_properties(api/version.cpp PROPERTIES COMPILE_DEFINITIONS WEIR_VERSION="${PROJECT_VERSION}")
target_include_directories(weir
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>
  PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(weir SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(weir PRIVATE
  Threads::Threads fmt::fmt simdjson::simdjson tomlplusplus::tomlplusplus date::date-tz
  ZLIB::ZLIB $<IF:$<TARGET_EXISTS:zstd::libzstd_shared>,zstd::libzstd_shared,zstd::libzstd_static>
  $<BUILD_INTERFACE:Boost::headers> $<BUILD_INTERFACE:FastFloat::fast_float>)
# These have no CMake package in Debian.
foreach(library IN ITEMS re2 utf8proc nettle)
  find_library(WEIR_${library}_LIBRARY ${library} REQUIRED)
  target_link_libraries(weir PRIVATE $<BUILD_INTERFACE:${WEIR_${library}_LIBRARY}> $<INSTALL_INTERFACE:${library}>)
endforeach()

add_subdirectory(connectors)
