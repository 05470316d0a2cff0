cmake_minimum_required(VERSION 3.25)
project(TuneyardExamples LANGUAGES CXX)

find_package(Tuneyard REQUIRED)

add_executable(on-dlpack on_dlpack.cc)
target_link_libraries(on-dlpack PRIVATE Tuneyard::runtime)

if(TARGET Tuneyard::torch)
  add_executable(on-libtorch on_libtorch.cc)
  target_link_libraries(on-libtorch PRIVATE Tuneyard::torch)

  add_executable(run-model run_model.cc)
  target_link_libraries(run-model PRIVATE Tuneyard::torch)
endif()
