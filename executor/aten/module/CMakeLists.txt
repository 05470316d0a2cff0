# For `./dev lint` alone. Users' machines compile the module as executor/aten/module_file.cc says.
cmake_minimum_required(VERSION 3.25)
project(TuneyardModule LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(TUNEYARD_TORCH_ROOT "" CACHE PATH "A folder with LibTorch's include/")
cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../../..)
include(${root}/cmake/layer.cmake)

add_library(module OBJECT module.cc)
target_compile_options(module PRIVATE ${TUNEYARD_WARNINGS} -Werror)
target_include_directories(module PRIVATE ${root})
target_include_directories(module SYSTEM PRIVATE ${TUNEYARD_TORCH_ROOT}/include)
