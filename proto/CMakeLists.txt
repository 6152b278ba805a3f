find_program(PROTOC_C protoc-c REQUIRED)
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(OUTPUT ${generated}/wire.pb-c.c ${generated}/wire.pb-c.h
  COMMAND ${PROTOC_C} --c_out=${generated} -I${CMAKE_CURRENT_SOURCE_DIR} wire.proto
  DEPENDS wire.proto)
add_library(wire STATIC ${generated}/wire.pb-c.c)
target_link_libraries(wire PUBLIC PkgConfig::libprotobuf-c)

mpiwatch_library(proto
  SOURCES check.c codec.c frame.c function.c results_file.c skip_fields.c trace.c
  LINKS common wire PkgConfig::libzstd PkgConfig::zlib)
