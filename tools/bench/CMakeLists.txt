# What the benchmarks share with each other and with the tests.
file(GLOB sources CONFIGURE_DEPENDS support/*.cc)
add_library(bench_support STATIC ${sources})
target_compile_options(bench_support PRIVATE ${TUNEYARD_WARNINGS})
target_link_libraries(bench_support PUBLIC conformance)

foreach(name cache cost-model fleet gemm search strategies)
  string(REPLACE - _ source ${name})
  add_executable(bench-${name} EXCLUDE_FROM_ALL ${source}.cc)
  target_compile_options(bench-${name} PRIVATE ${TUNEYARD_WARNINGS})
  target_link_libraries(bench-${name} PRIVATE bench_support)
  add_dependencies(bench-${name} tuneyard)
endforeach()
target_link_libraries(bench-cache PRIVATE PkgConfig::hiredis)
