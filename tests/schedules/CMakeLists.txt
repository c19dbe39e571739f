if(NOT TARGET tenon_compiler)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(schedule_tests ${sources})
target_link_libraries(schedule_tests PRIVATE guarded_run GTest::gmock_main)
tenon_use_precompiled_header(schedule_tests)
add_test(NAME schedules COMMAND schedule_tests --gtest_brief=1)
