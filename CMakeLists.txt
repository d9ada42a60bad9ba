cmake_minimum_required(VERSION 3.25)
project(muster VERSION 0.1.0 LANGUAGES CXX)

option(MUSTER_TESTS "Build the tests" OFF)
option(MUSTER_FUZZ "Build the fuzzer, with Clang" OFF)
option(MUSTER_WERROR "Treat warnings as errors" OFF)

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Console.cmake)

add_subdirectory(src)
add_subdirectory(bench)
if(MUSTER_TESTS)
  add_subdirectory(tests)
endif()
if(MUSTER_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
