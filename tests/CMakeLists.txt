find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_executable(unit-tests ${sources})
# The time goes into the product's code and the C compiler, so optimising the tests would not pay.
target_compile_options(unit-tests PRIVATE -O0 ${TUNEYARD_WARNINGS})
target_link_libraries(unit-tests PRIVATE tuneyard_runtime GTest::gmock GTest::gtest_main)
add_dependencies(unit-tests tuneyard)
set_source_files_properties(helpers/project.cc PROPERTIES COMPILE_DEFINITIONS
  "TUNEYARD_PROGRAM=\"$<TARGET_FILE:tuneyard>\";TUNEYARD_ROOT=\"${PROJECT_SOURCE_DIR}\"")

# Tests that take timings would find the processor busy beside others.
gtest_discover_tests(unit-tests TEST_FILTER "-Measuring*" NO_PRETTY_VALUES PROPERTIES TIMEOUT 900)
gtest_discover_tests(unit-tests TEST_FILTER "Measuring*" TEST_LIST measuring_tests
  PROPERTIES TIMEOUT 900 RUN_SERIAL ON)
