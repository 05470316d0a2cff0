find_package(GTest REQUIRED)
include(GoogleTest)

add_subdirectory(emulator)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/emulator/(core|libraries)/")
add_executable(unit-tests ${sources})
# The time goes into the product's code and the C compiler, so optimising the tests would not pay.
target_compile_options(unit-tests PRIVATE -O0 ${TUNEYARD_WARNINGS})
target_link_libraries(unit-tests PRIVATE conformance GTest::gmock GTest::gtest_main)
add_dependencies(unit-tests tuneyard emulators)
set_source_files_properties(helpers/project.cc PROPERTIES COMPILE_DEFINITIONS
  "TUNEYARD_PROGRAM=\"$<TARGET_FILE:tuneyard>\";TUNEYARD_ROOT=\"${PROJECT_SOURCE_DIR}\"")

# Tests that take timings would find the processor busy beside others.
gtest_discover_tests(unit-tests TEST_FILTER "-Measuring*" NO_PRETTY_VALUES PROPERTIES TIMEOUT 900)
gtest_discover_tests(unit-tests TEST_FILTER "Measuring*" TEST_LIST measuring_tests
  PROPERTIES TIMEOUT 900 RUN_SERIAL ON)
