add_subdirectory(slurm)

# The services name the programs' path, which is only settled when installing (--prefix).
function(mpiwatch_service daemon component)
  install(CODE "set(source [[${CMAKE_CURRENT_SOURCE_DIR}/systemd]])
  set(made [[${CMAKE_CURRENT_BINARY_DIR}]])
  set(unit ${daemon}.service)" COMPONENT ${component})
  install(CODE [[
    get_filename_component(destination "${CMAKE_INSTALL_PREFIX}" ABSOLUTE)
    # CPack installs into a folder of its own, whose usr/ becomes /usr.
    string(REGEX REPLACE ".*/_CPack_Packages/.*" /usr PREFIX "${destination}")
    file(READ "${source}/sandbox.conf" SANDBOX)
    string(MD5 variant "${PREFIX}")
    configure_file("${source}/${unit}.in" "${made}/${variant}/${unit}" @ONLY)
    file(INSTALL "${made}/${variant}/${unit}" DESTINATION "${destination}/lib/systemd/system")
  ]] COMPONENT ${component})
  install(FILES systemd/${daemon}.socket DESTINATION lib/systemd/system COMPONENT ${component})
endfunction()

function(mpiwatch_man_page program section component)
  set(prose ${PROJECT_SOURCE_DIR}/docs/man/${program}.${section}.in)
  set(page ${CMAKE_CURRENT_BINARY_DIR}/${program}.${section})
  add_custom_command(OUTPUT ${page} VERBATIM
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/man-page $<TARGET_FILE:${program}> ${prose} ${page}
    DEPENDS ${program} ${prose} man-page)
  add_custom_target(man-${program} ALL DEPENDS ${page})
  install(FILES ${page} DESTINATION share/man/man${section} COMPONENT ${component})
  install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME ${program}
    COMPONENT ${component})
endfunction()

mpiwatch_service(mpiwatch-agentd node)
mpiwatch_service(mpiwatch-aggregatord aggregator)
install(PROGRAMS systemd/setup-services DESTINATION share/mpiwatch)
install(FILES systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME mpiwatch.conf)
install(FILES systemd/tmpfiles.conf DESTINATION lib/tmpfiles.d RENAME mpiwatch.conf)
install(DIRECTORY monitoring DESTINATION share/mpiwatch COMPONENT aggregator)

mpiwatch_man_page(aggctl 1 node)
mpiwatch_man_page(mpiwatch 1 node)
mpiwatch_man_page(mpiwatch-agentd 8 node)
mpiwatch_man_page(mpiwatch-aggregatord 8 aggregator)
install(FILES ../README.md ../LICENSE DESTINATION share/doc/mpiwatch)
install(DIRECTORY ../docs DESTINATION share/doc/mpiwatch PATTERN man EXCLUDE)

add_subdirectory(packages)
