# `cpack` makes one Debian package of the program, the C++ API, completions and the manual.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME tuneyard)
set(CPACK_PACKAGE_CONTACT "The Tuneyard developers" CACHE STRING "The package's maintainer")
set(CPACK_STRIP_FILES ON)
set(CPACK_COMPONENTS_ALL product system)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Kernels are compiled where they run. The explorer draws with Graphviz, and models need C++.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "gcc | clang, libc6-dev")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "graphviz, g++")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "A coordinator and workers that tune tensor kernels and PyTorch
models on CPUs and GPUs, and keep the winners in a cache.")
include(CPack)
