# Other builds only compile these, so that they keep up with the code.
function(tuneyard_fuzzer name layer)
  if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
    add_executable(fuzz-${name} ${name}.cc)
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz-${name} OBJECT ${name}.cc)
  endif()
  target_compile_options(fuzz-${name} PRIVATE ${TUNEYARD_WARNINGS})
  target_link_libraries(fuzz-${name} PRIVATE tuneyard_${layer})
endfunction()

tuneyard_fuzzer(parser ir)
tuneyard_fuzzer(decoder cache)
