find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_sources} fuzz/targets.cpp)
set_source_files_properties(unit/fuzz_replay_test.cpp PROPERTIES
                            COMPILE_DEFINITIONS MUSTER_FUZZ_INPUTS="${CMAKE_CURRENT_SOURCE_DIR}/fuzz/inputs")
target_link_libraries(unit_tests PRIVATE muster_roles GTest::gmock GTest::gtest_main rapidcheck)

# Its own loop, network and clock take the place of the libraries' at linking.
file(GLOB mishap_sources CONFIGURE_DEPENDS mishaps/*.cpp)
add_executable(mishap_tests ${mishap_sources})
target_link_libraries(mishap_tests PRIVATE muster_server muster_agent GTest::gtest_main)

# Stands in for NVIDIA's library wherever LD_LIBRARY_PATH names its folder.
add_library(nvidia-ml SHARED stand_in/nvml.cpp stand_in/nvml_health.cpp stand_in/nvml_mig.cpp)
set_target_properties(nvidia-ml PROPERTIES SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/stand-in)
target_compile_options(nvidia-ml PRIVATE -fvisibility=default)
