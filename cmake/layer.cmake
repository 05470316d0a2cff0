# Designated initialisers that leave fields at their defaults are this project's keyword arguments.
set(TUNEYARD_WARNINGS -Wall -Wextra -Wshadow -Wnon-virtual-dtor -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # In a unity build, GCC takes each source for a header.
  list(APPEND TUNEYARD_WARNINGS -Wno-subobject-linkage)
else()
  # Clang raises this inside libstdc++ 12's stable_sort.
  list(APPEND TUNEYARD_WARNINGS -Wno-deprecated-declarations)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 raises these inside std::string and std::optional (GCC bugs 105329 and 80635).
  list(APPEND TUNEYARD_WARNINGS -Wno-restrict -Wno-maybe-uninitialized)
endif()

# Makes the library tuneyard_NAME from every source in and below the current folder.
# USES lists the folders it may include, which tools/lint/layers.py enforces; LINKS lists
# third-party libraries, which stay out of its headers. EXCEPT matches sources to leave out.
function(tuneyard_layer name)
  cmake_parse_arguments(LAYER "" "EXCEPT" "USES;LINKS" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  if(LAYER_EXCEPT)
    list(FILTER sources EXCLUDE REGEX "${LAYER_EXCEPT}")
  endif()
  list(TRANSFORM LAYER_USES PREPEND tuneyard_)
  add_library(tuneyard_${name} STATIC ${sources})
  target_include_directories(tuneyard_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_compile_options(tuneyard_${name} PRIVATE ${TUNEYARD_WARNINGS})
  target_link_libraries(tuneyard_${name} PUBLIC ${LAYER_USES} PRIVATE ${LAYER_LINKS})
endfunction()
