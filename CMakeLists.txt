cmake_minimum_required(VERSION 3.25)
project(Tuneyard VERSION 0.1.0 LANGUAGES CXX
  DESCRIPTION "Finds the fastest correct way to run a kernel, and remembers it")

option(TUNEYARD_TESTS "Build the tests and benchmarks" OFF)
option(TUNEYARD_PYTHON "Build the Python package, for Python_EXECUTABLE, which must have nanobind" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
# The linker then drops what nothing calls, though a folder is compiled as one unit.
add_compile_options(-ffunction-sections)
add_link_options(-Wl,--gc-sections)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With a base folder, clones in different places share their results.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()
if(TUNEYARD_TESTS)
  list(PREPEND CMAKE_CXX_COMPILER_LAUNCHER ${PROJECT_SOURCE_DIR}/tools/dev/quick_compile.py)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_program(CAPNP capnp REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(nlohmann_json REQUIRED)
find_package(tomlplusplus REQUIRED)
pkg_check_modules(capnp REQUIRED IMPORTED_TARGET capnp)
pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET hiredis)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
pkg_check_modules(rocksdb REQUIRED IMPORTED_TARGET rocksdb)
pkg_check_modules(seccomp REQUIRED IMPORTED_TARGET libseccomp)
pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium)
pkg_check_modules(zmq REQUIRED IMPORTED_TARGET libzmq)

include(cmake/embed.cmake)
include(cmake/gpu.cmake)
include(cmake/layer.cmake)
include(cmake/schema.cmake)
include(cmake/unity.cmake)

foreach(folder support tunable tuner protocol cache worker coordinator
    ir kernels executor planner harness kinds runtime tools)
  add_subdirectory(${folder})
endforeach()
if(TUNEYARD_PYTHON)
  add_subdirectory(python)
endif()
include(cmake/install.cmake)
include(cmake/deb.cmake)

if(TUNEYARD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

# Under a sanitizer, optimising what the tests spend little time in costs more than it saves.
foreach(target ${TUNEYARD_UNOPTIMISED})
  target_compile_options(${target} PRIVATE -O0)
endforeach()

if(TUNEYARD_UNITY)
  tuneyard_unify(${PROJECT_SOURCE_DIR})
endif()
