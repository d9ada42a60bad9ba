add_executable(fuzz_parsers main.cpp targets.cpp)
target_link_libraries(fuzz_parsers PRIVATE muster_sim muster_slurm)
target_link_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)

# Each folder of inputs is a target's.
file(GLOB targets CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/inputs inputs/*)
foreach(target IN LISTS targets)
  file(CREATE_LINK fuzz_parsers ${PROJECT_BINARY_DIR}/fuzz_${target} SYMBOLIC)
endforeach()
