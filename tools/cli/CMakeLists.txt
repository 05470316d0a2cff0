file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX /main.cc$)
add_library(cli STATIC ${sources})
# It only parses and prints, so its size in the GPU bundle matters more than its speed.
target_compile_options(cli PRIVATE -Os ${TUNEYARD_WARNINGS})
target_link_libraries(cli PUBLIC explorer PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
tuneyard_embed(completion.cc completions completions/bash completions/fish completions/zsh)

add_executable(tuneyard main.cc)
target_link_libraries(tuneyard PRIVATE cli)
