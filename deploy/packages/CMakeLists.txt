# What a package does for its daemon. deploy/portable/mpiwatch.spec takes the same scripts.
# The files named after KEY are replaced by stubs when it is removed.
function(mpiwatch_package component DAEMON KEY)
  list(JOIN ARGN " " STUBBED)
  set(made ${CMAKE_CURRENT_BINARY_DIR}/${component})
  configure_file(after-install.in ${made}/postinst @ONLY)
  configure_file(before-removal.in ${made}/prerm @ONLY)
  configure_file(after-removal.in ${made}/postrm @ONLY)
  string(TOUPPER ${component} name)
  set(CPACK_DEBIAN_${name}_PACKAGE_CONTROL_EXTRA ${made}/postinst ${made}/prerm ${made}/postrm
    PARENT_SCOPE)

  file(READ ../systemd/${DAEMON}.service.in unit)
  string(REGEX MATCH "\nUser=([^\n]+).*\nStateDirectory=([^\n]+).*\nStateDirectoryMode=([^\n]+)"
    found "${unit}")
  set(USER ${CMAKE_MATCH_1})
  set(STATE ${CMAKE_MATCH_2})
  set(MODE ${CMAKE_MATCH_3})
  configure_file(old-systemd.conf.in ${made}/${DAEMON}.conf @ONLY)
  install(FILES ${made}/${DAEMON}.conf DESTINATION share/mpiwatch/old-systemd COMPONENT ${component})
endfunction()

mpiwatch_package(node mpiwatch-agentd agent
  /usr/share/mpiwatch/task-prolog /usr/lib/libmpiwatch-openmp.so /usr/lib/libmpiwatch.so)
mpiwatch_package(aggregator mpiwatch-aggregatord aggregator)

add_library(empty MODULE empty.c)
set_target_properties(empty PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
install(TARGETS empty DESTINATION lib/mpiwatch)

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The mpiwatch project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "always-on MPI performance collection")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_COMPONENTS_ALL node aggregator)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_NODE_PACKAGE_NAME mpiwatch)
set(CPACK_DEBIAN_NODE_PACKAGE_DEPENDS passwd)
set(CPACK_DEBIAN_NODE_DESCRIPTION "The hook, its launcher, the node's agent and aggctl.")
set(CPACK_DEBIAN_AGGREGATOR_PACKAGE_NAME mpiwatch-aggregator)
set(CPACK_DEBIAN_AGGREGATOR_PACKAGE_DEPENDS "mpiwatch (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_AGGREGATOR_DESCRIPTION "The daemon that stores a site's runs and answers aggctl.")
include(CPack)
