# One library for each folder, linked only to the folders that it may use (docs/architecture.md).
function(muster_folder name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_library(muster_${name} STATIC ${sources})
  target_include_directories(muster_${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(muster_${name} ${ARGN})
endfunction()

muster_folder(model PUBLIC fmt)
muster_folder(sched PUBLIC muster_model)
muster_folder(control PUBLIC muster_sched)

set_source_files_properties(model/version.cpp PROPERTIES COMPILE_DEFINITIONS MUSTER_VERSION="${PROJECT_VERSION}")
