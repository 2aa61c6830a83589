# Included into examples/embed, it makes that a program with an fmt of its own.
find_package(fmt REQUIRED)
set(own_fmt_source ${CMAKE_CURRENT_LIST_DIR}/own_fmt.cpp)
cmake_language(DEFER CALL target_sources embed PRIVATE ${own_fmt_source})
cmake_language(DEFER CALL target_link_libraries embed PRIVATE fmt::fmt)
