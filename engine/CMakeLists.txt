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
# These folders run once for a job, and to optimise them fully would add a tenth to the build.
foreach(folder IN ITEMS frontend plan)
  set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/weir.dir/Unity/unity_${folder}_cxx.cxx
    PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Og>)
endforeach()
add_library(weir STATIC ${sources})
add_library(weir::weir ALIAS weir)
weir_configure(weir)
set_target_properties(weir PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
set_source_files_properties(api/version.cpp PROPERTIES COMPILE_DEFINITIONS WEIR_VERSION="${PROJECT_VERSION}")
target_include_directories(weir
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>
  PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(weir SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(weir PRIVATE Threads::Threads)
weir_link_privately(weir simdjson::simdjson date::date-tz ZLIB::ZLIB Boost::headers FastFloat::fast_float)
if(TARGET zstd::libzstd_shared)
  weir_link_privately(weir zstd::libzstd_shared)
else()
  weir_link_privately(weir zstd::libzstd_static)
endif()
# These have no CMake package in Debian.
foreach(library IN ITEMS re2 utf8proc nettle)
  find_library(WEIR_${library}_LIBRARY ${library} REQUIRED)
  weir_link_privately(weir ${WEIR_${library}_LIBRARY})
endforeach()
if(WEIR_SEAL)
  # Its headers alone. All its 3.x versions share their symbols' names.
  target_include_directories(weir SYSTEM PRIVATE
    $<TARGET_PROPERTY:tomlplusplus::tomlplusplus,INTERFACE_INCLUDE_DIRECTORIES>)
else()
  weir_link_privately(weir tomlplusplus::tomlplusplus)
endif()
weir_seal(weir)

add_subdirectory(connectors)
