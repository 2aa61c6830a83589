# Defines weir::weir. The library is static, so what it links is needed here too.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(fmt)
find_dependency(simdjson)
find_dependency(tomlplusplus)
find_dependency(date)

include(${CMAKE_CURRENT_LIST_DIR}/weirTargets.cmake)
