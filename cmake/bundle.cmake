# What `./dev gpu-bundle` installs: two programs, the libraries that they need, and the suite.

# With the older kind of path, the libraries' own dependencies are found in lib/ too.
foreach(program tuneyard gpu-report)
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
