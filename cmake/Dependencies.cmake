# Every command is a process start, and each shared library slows it. Only libc and libgcc are linked dynamically.
# OpenSSL, whose security updates must reach us, is loaded when it is needed, as are NVML, hwloc, PMIx and libpq.
find_package(Threads REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(Boost 1.81 REQUIRED CONFIG)

find_library(BOOST_JSON_LIBRARY libboost_json.a REQUIRED)
find_library(SQLITE_LIBRARY libsqlite3.a REQUIRED)
find_library(YAML_LIBRARY libyaml-cpp.a REQUIRED)
find_library(ZLIB_ARCHIVE libz.a REQUIRED)
# Abseil's B-trees and Boost's flat hash tables: at 100,000 jobs, the core's time goes into cache misses.
foreach(part throw_delegate raw_logging_internal)
  find_library(ABSEIL_${part} libabsl_${part}.a REQUIRED)
  list(APPEND ABSEIL_LIBRARIES ${ABSEIL_${part}})
endforeach()
# And its time zones, which GCC 12's library lacks.
foreach(part time time_zone civil_time strings strings_internal int128 base spinlock_wait)
  find_library(ABSEIL_${part} libabsl_${part}.a REQUIRED)
  list(APPEND ABSEIL_TIME_LIBRARIES ${ABSEIL_${part}})
endforeach()
find_path(HWLOC_INCLUDE_DIR hwloc.h REQUIRED)
find_path(PMIX_INCLUDE_DIR pmix_server.h HINTS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/pmix2/include REQUIRED)
find_path(POSTGRES_INCLUDE_DIR libpq-fe.h PATH_SUFFIXES postgresql REQUIRED)
find_path(JWT_INCLUDE_DIR jwt/jwt.hpp REQUIRED)
find_path(FMT_INCLUDE_DIR fmt/core.h REQUIRED)

add_library(fmt STATIC ${CMAKE_CURRENT_LIST_DIR}/fmt.cpp)
