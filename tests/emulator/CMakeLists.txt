# Emulated GPU drivers, in build/emulators/cuda and build/emulators/hip. README.md describes them.
set(folder ${PROJECT_BINARY_DIR}/emulators)
set(CMAKE_CXX_VISIBILITY_PRESET default)

file(GLOB core CONFIGURE_DEPENDS core/*.cc)
add_library(emulated-gpu SHARED ${core})
target_compile_options(emulated-gpu PRIVATE ${TUNEYARD_WARNINGS})
target_include_directories(emulated-gpu PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(emulated-gpu PRIVATE tuneyard_ir ${CMAKE_DL_LIBS} PUBLIC fmt::fmt)
set_target_properties(emulated-gpu PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${folder})
set_source_files_properties(core/compiler.cc PROPERTIES COMPILE_DEFINITIONS
  "HOST_COMPILER=\"${CMAKE_CXX_COMPILER}\";EMULATOR_FOLDER=\"${folder}/include\"")
set_source_files_properties(core/triton_interpreter.cc PROPERTIES COMPILE_DEFINITIONS
  "INTERPRETER_SCRIPT=\"${CMAKE_CURRENT_SOURCE_DIR}/triton_tools/interpret.py\"")
# Where a toolkit has its headers, so that a confined compiler can read them.
foreach(header prelude.h core/device_calls.h)
  configure_file(${header} ${folder}/include/${header} COPYONLY)
endforeach()
add_custom_target(emulators DEPENDS emulated-gpu)

function(emulated_library backend name version)
  if(NOT ${backend}_headers)
    return()
  endif()
  string(REPLACE - _ source ${name})
  add_library(emulated-${name} SHARED libraries/${source}.cc)
  tuneyard_vendor_flags(flags ${backend})
  target_compile_options(emulated-${name} PRIVATE ${flags} ${TUNEYARD_WARNINGS})
  target_link_libraries(emulated-${name} PRIVATE emulated-gpu)
  set_target_properties(emulated-${name} PROPERTIES OUTPUT_NAME ${name}
    SOVERSION ${version} LIBRARY_OUTPUT_DIRECTORY ${folder}/${backend})
  add_dependencies(emulators emulated-${name})
endfunction()

emulated_library(cuda cuda 1)
emulated_library(cuda nvrtc 13)
emulated_library(cuda nvidia-ml 1)
emulated_library(hip amdhip64 6.3-emulated)
emulated_library(hip hiprtc 6.3-emulated)

# For TUNEYARD_SYSTEM_ROOT.
file(WRITE ${folder}/hip/root/dev/kfd "")
