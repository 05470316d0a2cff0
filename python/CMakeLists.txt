find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
set(nanobind_DIR ${nanobind_DIR} CACHE PATH "" FORCE)
find_package(nanobind CONFIG REQUIRED)

# With a domain of its own, its translation of exceptions is not applied to other modules.
file(GLOB sources CONFIGURE_DEPENDS bindings/*.cc)
nanobind_add_module(_core NB_DOMAIN tuneyard NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
set_target_properties(nanobind-static PROPERTIES COMPILE_WARNING_AS_ERROR OFF)
target_include_directories(_core PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(_core PRIVATE ${TUNEYARD_WARNINGS})
target_link_libraries(_core PRIVATE Tuneyard::runtime)

# build/python is the package as this checkout has it.
set(package ${PROJECT_BINARY_DIR}/python/tuneyard)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN/lib)
file(MAKE_DIRECTORY ${package})
file(GLOB parts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tuneyard tuneyard/*)
list(REMOVE_ITEM parts __pycache__)
foreach(part ${parts})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tuneyard/${part} ${package}/${part} SYMBOLIC)
endforeach()
foreach(part bin lib)
  file(CREATE_LINK ../../${part} ${package}/${part} SYMBOLIC)
endforeach()

# There, torch.compile finds the back end through the entry point that a wheel has too.
set(metadata ${PROJECT_BINARY_DIR}/python/tuneyard.dist-info)
file(CONFIGURE OUTPUT ${metadata}/METADATA
  CONTENT "Metadata-Version: 2.1\nName: tuneyard\nVersion: ${PROJECT_VERSION}\n")
file(CONFIGURE OUTPUT ${metadata}/entry_points.txt
  CONTENT "[torch_dynamo_backends]\ntuneyard = tuneyard.models._backend:backend\n")

# In a wheel, the package's folder is the prefix.
install(TARGETS _core LIBRARY DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
# Python runs this when it starts, for TUNEYARD_AUTOTUNE.
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tuneyard.pth ${package}.pth SYMBOLIC)
if(SKBUILD_PLATLIB_DIR)
  install(FILES tuneyard.pth DESTINATION ${SKBUILD_PLATLIB_DIR} COMPONENT python EXCLUDE_FROM_ALL)
endif()
