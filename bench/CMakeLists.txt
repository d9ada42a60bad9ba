add_library(bench_mix STATIC mix.cpp)
target_link_libraries(bench_mix PUBLIC muster_format)

foreach(name core topology)
  add_executable(bench_${name} ${name}.cpp)
  target_link_libraries(bench_${name} PRIVATE bench_mix muster_sim muster_os)
endforeach()

add_executable(bench_load load.cpp pretend_node.cpp submitters.cpp)
target_link_libraries(bench_load PRIVATE bench_mix muster_protocol)
