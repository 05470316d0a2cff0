# The program, the C++ API and its CMake package. The build folder is such a package too.
include(CMakePackageConfigHelpers)

set(package lib/cmake/Tuneyard)
write_basic_package_version_file(${package}/TuneyardConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
configure_file(cmake/TuneyardConfig.cmake ${package}/TuneyardConfig.cmake COPYONLY)
export(TARGETS runtime NAMESPACE Tuneyard:: FILE ${package}/TuneyardTargets.cmake)

# The library finds the program in ../bin.
install(TARGETS tuneyard RUNTIME DESTINATION bin COMPONENT product)
install(TARGETS runtime EXPORT TuneyardTargets LIBRARY DESTINATION lib COMPONENT product)
install(DIRECTORY runtime/include/tuneyard DESTINATION include COMPONENT product)
# Apart, so that it replaces no other DLPack.
install(DIRECTORY ${DLPACK_HEADERS}/dlpack DESTINATION include/tuneyard/third_party
  COMPONENT product)
install(EXPORT TuneyardTargets NAMESPACE Tuneyard:: DESTINATION ${package} COMPONENT product)
install(FILES cmake/TuneyardConfig.cmake ${PROJECT_BINARY_DIR}/${package}/TuneyardConfigVersion.cmake
  DESTINATION ${package} COMPONENT product)

# What a wheel has no place for.
set(scripts tools/cli/completions)
install(FILES ${scripts}/bash DESTINATION share/bash-completion/completions RENAME tuneyard
  COMPONENT system)
install(FILES ${scripts}/fish DESTINATION share/fish/vendor_completions.d RENAME tuneyard.fish
  COMPONENT system)
install(FILES ${scripts}/zsh DESTINATION share/zsh/vendor-completions RENAME _tuneyard
  COMPONENT system)
install(FILES README.md LICENSE DESTINATION share/doc/tuneyard COMPONENT system)
install(DIRECTORY docs examples deploy DESTINATION share/doc/tuneyard COMPONENT system
  PATTERN __pycache__ EXCLUDE)
