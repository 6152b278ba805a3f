# These need libc alone, so the launcher builds them too.
set(sources address.c caps.c error.c log.c options.c path.c ranklist.c text.c units.c)
list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(MPIWATCH_LIBC_SOURCES ${sources} PARENT_SCOPE)

mpiwatch_library(common
  SOURCES ${sources} array.c atomic_file.c blocking_call.c config.c key_index.c log_throttle.c
    sentence.c tls.c
  LINKS PkgConfig::inih PkgConfig::openssl Threads::Threads)

mpiwatch_library(service SOURCES accept_loop.c service.c LINKS common PkgConfig::libevent PkgConfig::libsystemd)
