add_subdirectory(explorer)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cc)
list(FILTER cli_sources EXCLUDE REGEX /main.cc$)
add_library(cli STATIC ${cli_sources})
target_compile_options(cli PRIVATE ${TUNEYARD_WARNINGS})
target_link_libraries(cli PUBLIC explorer PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
add_executable(tuneyard cli/main.cc)
target_link_libraries(tuneyard PRIVATE cli)
tuneyard_embed(cli/completion.cc completions
  cli/completions/bash cli/completions/fish cli/completions/zsh)

if(TUNEYARD_TESTS)
  file(GLOB conformance_sources CONFIGURE_DEPENDS conformance/*.cc)
  add_library(conformance STATIC ${conformance_sources})
  target_compile_options(conformance PRIVATE ${TUNEYARD_WARNINGS})
  target_link_libraries(conformance PUBLIC tuneyard_runtime
    PRIVATE nlohmann_json::nlohmann_json PkgConfig::sodium)

  file(GLOB rig_sources CONFIGURE_DEPENDS rig/*.cc)
  add_library(rig STATIC ${rig_sources})
  target_compile_options(rig PRIVATE ${TUNEYARD_WARNINGS})
  target_link_libraries(rig PUBLIC conformance)

  foreach(name cache cost-model fleet gemm search strategies)
    string(REPLACE - _ source ${name})
    add_executable(bench-${name} bench/${source}.cc)
    target_compile_options(bench-${name} PRIVATE ${TUNEYARD_WARNINGS})
    target_link_libraries(bench-${name} PRIVATE conformance rig)
    add_dependencies(bench-${name} tuneyard)
  endforeach()
  target_link_libraries(bench-cache PRIVATE PkgConfig::hiredis)

  add_executable(dump-code dump/dump_code.cc)
  target_compile_options(dump-code PRIVATE ${TUNEYARD_WARNINGS})
  target_link_libraries(dump-code PRIVATE tuneyard_runtime)

  file(GLOB report_sources CONFIGURE_DEPENDS gpu_report/*.cc)
  add_executable(gpu-report ${report_sources})
  target_compile_options(gpu-report PRIVATE -O1 ${TUNEYARD_WARNINGS})
  target_link_libraries(gpu-report PRIVATE cli conformance CLI11::CLI11 nlohmann_json::nlohmann_json)
  add_dependencies(gpu-report tuneyard)
  include(${PROJECT_SOURCE_DIR}/cmake/bundle.cmake)
endif()
