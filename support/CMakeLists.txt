tuneyard_layer(support LINKS spdlog::spdlog PkgConfig::sodium nlohmann_json::nlohmann_json
  tomlplusplus::tomlplusplus PkgConfig::seccomp)
target_link_libraries(tuneyard_support PUBLIC fmt::fmt Threads::Threads)
set_source_files_properties(version.cc PROPERTIES
  COMPILE_DEFINITIONS TUNEYARD_VERSION="${PROJECT_VERSION}")
