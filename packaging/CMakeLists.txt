# The Debian package: cpack --config build/CPackConfig.cmake -B build

install(FILES giveway-agent.service DESTINATION lib/systemd/system)
install(FILES profile.sh DESTINATION ${CMAKE_INSTALL_DATADIR}/giveway)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC RENAME copyright)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Giveway contributors" CACHE STRING "The Debian package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "batch scheduler for Kubernetes whose jobs give way to urgent ones")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "The node agent with its systemd unit, the operator, and the command line\nwith Slurm's commands.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS skopeo)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "apptainer, criu")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA
  ${CMAKE_CURRENT_SOURCE_DIR}/debian/postinst
  ${CMAKE_CURRENT_SOURCE_DIR}/debian/prerm
  ${CMAKE_CURRENT_SOURCE_DIR}/debian/postrm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
# Or a builder's strict umask would close /usr/libexec/giveway to users.
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
include(CPack)
