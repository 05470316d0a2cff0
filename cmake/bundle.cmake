# What `./dev gpu-bundle` installs: two programs, the libraries that they need, the suite, and the
# sources of all that has to be built for the box's own Python and PyTorch.

# With the older kind of path, the libraries' own dependencies are found in lib/ too.
foreach(program tuneyard gpu-report runtime)
  set_target_properties(${program} PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
  target_link_options(${program} PRIVATE -Wl,--disable-new-dtags)
endforeach()

# The C and C++ libraries have to be the box's own, since its GPU libraries are built against them.
install(TARGETS tuneyard gpu-report
  RUNTIME_DEPENDENCIES PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\\+\\+)\\.so"
  RUNTIME DESTINATION bin COMPONENT bundle
  LIBRARY DESTINATION lib COMPONENT bundle)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/examples/suite DESTINATION share COMPONENT bundle
  PATTERN __pycache__ EXCLUDE)
install(FILES gpu_report/time_torch.py DESTINATION share COMPONENT bundle)
install(FILES gpu_report/README.md DESTINATION . COMPONENT bundle)

set(root ${PROJECT_SOURCE_DIR})
install(TARGETS runtime LIBRARY DESTINATION lib COMPONENT bundle)
install(DIRECTORY ${root}/runtime/include/tuneyard ${DLPACK_HEADERS}/dlpack DESTINATION include
  COMPONENT bundle)
install(FILES gpu_report/run_torch_tests.py DESTINATION share/torch COMPONENT bundle)
install(FILES ${root}/docs/python.md ${root}/docs/models.md DESTINATION share/torch/docs COMPONENT bundle)
foreach(folder python/bindings python/tuneyard tests/python examples/cpp examples/suite)
  install(DIRECTORY ${root}/${folder}/ DESTINATION share/torch/${folder} COMPONENT bundle
    PATTERN __pycache__ EXCLUDE)
endforeach()
