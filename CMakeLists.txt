cmake_minimum_required(VERSION 3.18)
project(mpiwatch VERSION 0.1.0 LANGUAGES C)

option(MPIWATCH_TESTS "Build the tests; needs Criterion, Open MPI and MPICH" OFF)
option(MPIWATCH_WERROR "Treat compiler warnings as errors" OFF)
option(MPIWATCH_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(MPIWATCH_THREADS "Build with ThreadSanitizer" OFF)
option(MPIWATCH_FUZZ "Build the targets of tests/fuzz; needs clang" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The programs find each other as bin/ and lib/ side by side, here and under any prefix.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Whatever is installed goes into a node's package, unless it names the component `aggregator`.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME node)

add_compile_definitions(_GNU_SOURCE MPIWATCH_VERSION="${PROJECT_VERSION}")
include_directories(${PROJECT_SOURCE_DIR})
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/generated)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
foreach(package IN ITEMS inih jansson libcurl libdw libevent libevent_openssl libevent_pthreads
                         libprotobuf-c libsystemd libzstd munge openssl sqlite3 zlib)
  pkg_check_modules(${package} REQUIRED IMPORTED_TARGET ${package})
endforeach()
pkg_check_modules(otf2 IMPORTED_TARGET otf2>=3.0) # few distributions have it

function(mpiwatch_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wconversion -Wshadow -Wformat=2
    -Wstrict-prototypes -Wvla $<$<BOOL:${MPIWATCH_WERROR}>:-Werror>)
endfunction()

if(MPIWATCH_FUZZ)
  # The depth of the stack differs from run to run, and would make the search differ too.
  set(sanitizer_flags -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-coverage=stack-depth)
  add_compile_options(-include ${PROJECT_SOURCE_DIR}/tests/fuzz/support/clock.h)
elseif(MPIWATCH_SANITIZE)
  set(sanitizer_flags -fsanitize=address,undefined)
elseif(MPIWATCH_THREADS)
  set(sanitizer_flags -fsanitize=thread)
endif()

# Not for the hook or the launcher: a sanitizer's runtime cannot follow another preload.
function(mpiwatch_sanitize target)
  if(sanitizer_flags)
    set(flags ${sanitizer_flags} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    target_compile_options(${target} PRIVATE ${flags})
    target_link_options(${target} PUBLIC ${flags})
  endif()
endfunction()

# mpiwatch_sources(VARIABLE [FILE...]): the C files in and below this folder, but for those named.
# A name that ends in / leaves out a folder.
function(mpiwatch_sources variable)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
  foreach(name IN LISTS ARGN)
    list(FILTER sources EXCLUDE REGEX "^${name}")
  endforeach()
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# mpiwatch_library(NAME SOURCES ... LINKS ...), and the same for an installed program.
function(mpiwatch_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINKS")
  add_library(${name} STATIC ${arg_SOURCES})
  target_link_libraries(${name} PUBLIC ${arg_LINKS})
  mpiwatch_warnings(${name})
  mpiwatch_sanitize(${name})
endfunction()

function(mpiwatch_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "COMPONENT" "SOURCES;LINKS")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LINKS})
  mpiwatch_warnings(${name})
  mpiwatch_sanitize(${name})
  if(NOT arg_COMPONENT)
    set(arg_COMPONENT ${CMAKE_INSTALL_DEFAULT_COMPONENT_NAME})
  endif()
  install(TARGETS ${name} DESTINATION bin COMPONENT ${arg_COMPONENT})
endfunction()

add_subdirectory(common)
add_subdirectory(proto)
add_subdirectory(agentd)
add_subdirectory(aggregatord/analysis)
add_subdirectory(aggregatord)
add_subdirectory(client/launch)
add_subdirectory(client/preload)
add_subdirectory(client/hook)
add_subdirectory(client/openmp)
add_subdirectory(client/launcher)
add_subdirectory(client/aggctl)
add_subdirectory(deploy)
if(MPIWATCH_TESTS)
  add_subdirectory(tests)
endif()
if(MPIWATCH_TESTS OR MPIWATCH_FUZZ)
  add_subdirectory(tests/fuzz EXCLUDE_FROM_ALL)
endif()
if(MPIWATCH_TESTS OR MPIWATCH_THREADS)
  add_subdirectory(tests/threads EXCLUDE_FROM_ALL)
endif()
