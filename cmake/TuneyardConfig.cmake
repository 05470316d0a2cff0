# find_package(Tuneyard) gives Tuneyard::runtime, and Tuneyard::torch if there is a LibTorch: that
# of an earlier find_package(Torch), else the folder TUNEYARD_TORCH_ROOT, else python3's torch.
include(${CMAKE_CURRENT_LIST_DIR}/TuneyardTargets.cmake)
set(Tuneyard_runtime_FOUND TRUE)

function(tuneyard_add_torch)
  set(root ${TUNEYARD_TORCH_ROOT})
  if(NOT TARGET torch AND NOT root)
    execute_process(OUTPUT_VARIABLE root OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET COMMAND python3 -c
      "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])")
  endif()
  if(NOT TARGET torch AND NOT EXISTS "${root}/lib/libtorch.so")
    return()
  endif()
  add_library(Tuneyard::torch INTERFACE IMPORTED)
  target_link_libraries(Tuneyard::torch INTERFACE Tuneyard::runtime)
  if(TARGET torch)
    target_link_libraries(Tuneyard::torch INTERFACE torch)
    return()
  endif()
  target_include_directories(Tuneyard::torch INTERFACE
    ${root}/include ${root}/include/torch/csrc/api/include)
  # Nothing names a symbol of libtorch.so, but it is what brings the GPU's operators.
  target_link_libraries(Tuneyard::torch INTERFACE -Wl,--push-state,--no-as-needed
    ${root}/lib/libtorch.so -Wl,--pop-state ${root}/lib/libtorch_cpu.so ${root}/lib/libc10.so)
endfunction()

if(NOT TARGET Tuneyard::torch)
  tuneyard_add_torch()
endif()
if(TARGET Tuneyard::torch)
  set(Tuneyard_torch_FOUND TRUE)
endif()

foreach(tuneyard_component ${Tuneyard_FIND_COMPONENTS})
  if(Tuneyard_FIND_REQUIRED_${tuneyard_component} AND NOT Tuneyard_${tuneyard_component}_FOUND)
    set(Tuneyard_FOUND FALSE)
    set(Tuneyard_NOT_FOUND_MESSAGE "Tuneyard has no '${tuneyard_component}'. It has 'runtime', and \
'torch' once TUNEYARD_TORCH_ROOT names a LibTorch of version 2.11 or newer.")
  endif()
endforeach()
