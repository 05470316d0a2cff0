# Linters need the generated headers, and nothing else built.
add_custom_target(schemas)

# Compiles Cap'n Proto schemas of the current folder into `target`. Their headers are included by
# their path from the root, and count as system headers so that linters pass over them.
function(tuneyard_schemas target)
  set(generated ${PROJECT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${generated})
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  foreach(schema ${ARGN})
    set(stem ${generated}/${folder}/${schema})
    add_custom_command(OUTPUT ${stem}.h ${stem}.c++
      COMMAND ${CAPNP} compile -oc++:${generated} --src-prefix=${PROJECT_SOURCE_DIR}
              ${CMAKE_CURRENT_SOURCE_DIR}/${schema}
      DEPENDS ${schema} ${PROJECT_SOURCE_DIR}/protocol/common.capnp
      VERBATIM)
    target_sources(${target} PRIVATE ${stem}.c++)
    list(APPEND headers ${stem}.h)
  endforeach()
  add_custom_target(${target}_schemas DEPENDS ${headers})
  add_dependencies(${target} ${target}_schemas)
  add_dependencies(schemas ${target}_schemas)
  target_include_directories(${target} SYSTEM PRIVATE ${generated})
  target_compile_options(${target} PRIVATE "SHELL:-include \"${PROJECT_SOURCE_DIR}/cmake/capnp_compat.inc\"")
  target_link_libraries(${target} PRIVATE PkgConfig::capnp)
endfunction()
