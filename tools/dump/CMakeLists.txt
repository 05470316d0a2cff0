add_executable(dump-code EXCLUDE_FROM_ALL dump_code.cc)
target_compile_options(dump-code PRIVATE ${TUNEYARD_WARNINGS})
target_link_libraries(dump-code PRIVATE tuneyard_runtime)
