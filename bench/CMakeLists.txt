foreach(name core topology)
  add_executable(bench_${name} ${name}.cpp)
  target_link_libraries(bench_${name} PRIVATE muster_sim muster_os)
endforeach()

add_executable(bench_load load.cpp pretend_node.cpp)
target_link_libraries(bench_load PRIVATE muster_protocol)
