# Finds the vendors' headers. No library of theirs is linked: all are opened at run time.
# TUNEYARD_TOOLKITS may name further prefixes, such as the folder of NVIDIA's wheels.

# Sets OUT to the folders of all the headers, or to nothing if one is missing.
function(tuneyard_find_headers out)
  cmake_parse_arguments(FIND "" "" "NAMES;PREFIXES" ${ARGN})
  set(folders)
  foreach(name ${FIND_NAMES})
    unset(folder)
    find_path(folder ${name} HINTS ${TUNEYARD_TOOLKITS} ${FIND_PREFIXES}
      PATH_SUFFIXES include include/amd_comgr amd_comgr nvidia/cu13/include NO_CACHE)
    if(NOT folder)
      message(STATUS "Leaving out a GPU back end, since there is no ${name}")
      set(${out} "" PARENT_SCOPE)
      return()
    endif()
    list(APPEND folders ${folder})
  endforeach()
  list(REMOVE_DUPLICATES folders)
  set(${out} ${folders} PARENT_SCOPE)
endfunction()

option(TUNEYARD_CUDA "Build the CUDA back end if its headers are found" ON)
option(TUNEYARD_HIP "Build the HIP back end if its headers are found" ON)
if(TUNEYARD_CUDA)
  tuneyard_find_headers(cuda_headers NAMES cuda.h nvrtc.h nvml.h
    PREFIXES $ENV{CUDA_HOME} $ENV{CUDA_PATH} /usr/local/cuda /opt/cuda)
endif()
if(TUNEYARD_HIP)
  tuneyard_find_headers(hip_headers NAMES hip/hip_runtime_api.h hip/hiprtc.h amd_comgr.h
    PREFIXES $ENV{ROCM_PATH} /opt/rocm)
endif()

# Sets OUT to the flags for sources that include the headers of BACKEND.
function(tuneyard_vendor_flags out backend)
  list(TRANSFORM ${backend}_headers REPLACE "/$" "" OUTPUT_VARIABLE flags)
  list(REMOVE_ITEM flags ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
  list(TRANSFORM flags PREPEND -isystem)
  set(${out} ${flags} -D__HIP_PLATFORM_AMD__ PARENT_SCOPE)
endfunction()
