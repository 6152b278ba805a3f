set(sources elf.c loaded.c loader_lock.c sanitizer.c)
list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(MPIWATCH_PRELOAD_SOURCES ${sources} PARENT_SCOPE)

add_library(libdl_stub SHARED libdl_stub.c)
set_target_properties(libdl_stub PROPERTIES OUTPUT_NAME dl SOVERSION 2
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# For a library that is preloaded into other people's programs.
function(mpiwatch_preloaded target)
  mpiwatch_warnings(${target})
  # Unwind tables let a C++ exception pass through a wrapper.
  target_compile_options(${target} PRIVATE -ffunction-sections -fdata-sections
    -fasynchronous-unwind-tables -include ${PROJECT_SOURCE_DIR}/client/preload/old_glibc.h)
  target_link_options(${target} PRIVATE LINKER:--gc-sections,--as-needed,-z,defs,-z,nodelete)
  target_link_libraries(${target} PRIVATE libdl_stub)
  set_target_properties(${target} PROPERTIES
    C_VISIBILITY_PRESET hidden SKIP_BUILD_RPATH ON INSTALL_RPATH "")
  install(TARGETS ${target} DESTINATION lib)
endfunction()
