# What `./dev gpu-bundle` installs: the program, the libraries that it needs, the suite, and the
# sources of all that has to be built for the box's own Python and PyTorch.

set(bundle COMPONENT bundle EXCLUDE_FROM_ALL)

# With the older kind of path, the libraries' own dependencies are found in lib/ too.
foreach(program gpu-report runtime)
  set_target_properties(${program} PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
  target_link_options(${program} PRIVATE -Wl,--disable-new-dtags)
  # The bundle has a limit, and holds most of the code twice.
  target_link_options(${program} PRIVATE -fuse-ld=gold -Wl,--icf=safe)
endforeach()

# These mostly read and write files and messages, so their size matters more than their speed.
foreach(layer tuneyard_kinds tuneyard_runtime)
  target_compile_options(${layer} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Os>)
endforeach()

# These run once for a model or a def, or before a far slower compiler. Options on their own sources
# would end their unity builds.
foreach(part ir_graph kernels_derivative kernels_triton)
  string(REGEX MATCH "^[a-z]+" layer ${part})
  set_source_files_properties(
    ${PROJECT_BINARY_DIR}/${layer}/CMakeFiles/tuneyard_${layer}.dir/Unity/unity_${part}_cxx.cxx
    TARGET_DIRECTORY tuneyard_${layer} PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-Os>)
endforeach()

# The C and C++ libraries have to be the box's own, since its GPU libraries are built against them.
install(TARGETS gpu-report
  RUNTIME_DEPENDENCIES PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\\+\\+)\\.so"
  RUNTIME DESTINATION bin ${bundle}
  LIBRARY DESTINATION lib ${bundle})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/examples/suite DESTINATION share ${bundle}
  PATTERN __pycache__ EXCLUDE)
install(FILES race_torch.py race_training.py race_triton.py rivalry.py DESTINATION share ${bundle})
install(FILES README.md ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION . ${bundle})

set(root ${PROJECT_SOURCE_DIR})
install(TARGETS runtime LIBRARY DESTINATION lib ${bundle})
install(DIRECTORY ${root}/runtime/include/tuneyard ${DLPACK_HEADERS}/dlpack DESTINATION include
  ${bundle})
install(FILES run_torch_tests.py DESTINATION share/torch ${bundle})
install(FILES ${root}/docs/python.md ${root}/docs/models.md ${root}/docs/streaming.md
  DESTINATION share/torch/docs ${bundle})
install(DIRECTORY ${root}/python/tuneyard DESTINATION python ${bundle} PATTERN __pycache__ EXCLUDE)
# torch.compile finds the back end through its entry point.
install(DIRECTORY ${PROJECT_BINARY_DIR}/python/tuneyard.dist-info DESTINATION python OPTIONAL ${bundle})
install(FILES build_core.py DESTINATION python/tuneyard RENAME _core.py ${bundle})
foreach(folder python/bindings tests/python examples/cpp examples/suite)
  install(DIRECTORY ${root}/${folder}/ DESTINATION share/torch/${folder} ${bundle}
    PATTERN __pycache__ EXCLUDE)
endforeach()
