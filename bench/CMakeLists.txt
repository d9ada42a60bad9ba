add_executable(bench_core core.cpp)
target_link_libraries(bench_core PRIVATE muster_sim muster_os)
