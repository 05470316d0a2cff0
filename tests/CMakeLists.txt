find_package(GTest REQUIRED)
include(GoogleTest)

add_subdirectory(emulator)
add_subdirectory(fuzz)

# The tests of the coordinator and what it stands on are also a program of their own, which the
# sanitizers' builds make.
file(GLOB service_sources CONFIGURE_DEPENDS
  cache/*.cc coordinator/*.cc helpers/*.cc protocol/*.cc runtime/*.cc)
add_library(service_tests OBJECT ${service_sources})
# The time goes into the product's code and the C compiler, so optimising the tests would not pay.
target_compile_options(service_tests PUBLIC -O0 ${TUNEYARD_WARNINGS})
target_link_libraries(service_tests PUBLIC conformance bench_support GTest::gmock GTest::gtest_main
  PRIVATE PkgConfig::httplib PkgConfig::zmq)
# The linker keeps the first copy of each template that it meets. With the tests' unoptimised ones,
# the fleet's simulation takes twice as long.
set(optimised_first support tunable protocol cache tuner coordinator)
list(TRANSFORM optimised_first REPLACE ".+" "$<TARGET_OBJECTS:tuneyard_\\0>")
add_executable(coordinator-tests EXCLUDE_FROM_ALL ${optimised_first})
target_link_libraries(coordinator-tests PRIVATE service_tests)

add_executable(toy-tests toy/toy_test.cc)
target_compile_options(toy-tests PRIVATE -O0 ${TUNEYARD_WARNINGS})
target_link_libraries(toy-tests PRIVATE tuneyard_coordinator tuneyard_worker GTest::gmock)
gtest_discover_tests(toy-tests PROPERTIES TIMEOUT 900)

add_executable(lowered-operators python/lowered_operators.cc)
target_link_libraries(lowered-operators PRIVATE tuneyard_ir)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/emulator/(core|libraries)/|/tests/(fuzz|python|toy)/")
list(REMOVE_ITEM sources ${service_sources})
add_executable(unit-tests ${optimised_first} ${sources})
target_link_libraries(unit-tests PRIVATE service_tests Tuneyard::runtime)
add_dependencies(unit-tests tuneyard emulators lowered-operators)
set_source_files_properties(helpers/project.cc PROPERTIES COMPILE_DEFINITIONS
  "TUNEYARD_PROGRAM=\"$<TARGET_FILE:tuneyard>\";TUNEYARD_ROOT=\"${PROJECT_SOURCE_DIR}\"")

# Tests that take timings would find the processor busy beside others.
gtest_discover_tests(unit-tests TEST_FILTER "-Measuring*" NO_PRETTY_VALUES PROPERTIES TIMEOUT 900)
gtest_discover_tests(unit-tests TEST_FILTER "Measuring*" TEST_LIST measuring_tests
  PROPERTIES TIMEOUT 900 RUN_SERIAL ON)
