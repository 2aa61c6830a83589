# A project of its own: copy this folder anywhere.
#
#   cmake -B build -DCMAKE_PREFIX_PATH=/where/weir/is/installed
#   cmake -B build -DWEIR_GIT_URL=file:///path/to/weir
cmake_minimum_required(VERSION 3.25)
project(embed LANGUAGES CXX)

set(WEIR_GIT_URL "" CACHE STRING "Fetch and build weir from this git repository. Empty: use an installed weir")
set(WEIR_GIT_TAG main CACHE STRING "The branch, tag or commit to fetch")

if(WEIR_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(weir GIT_REPOSITORY ${WEIR_GIT_URL} GIT_TAG ${WEIR_GIT_TAG})
  FetchContent_MakeAvailable(weir)
else()
  find_package(weir REQUIRED)
endif()

add_executable(embed main.cpp)
target_link_libraries(embed PRIVATE weir::weir)
