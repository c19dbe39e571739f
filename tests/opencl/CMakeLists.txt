if(NOT TARGET tenon_compiler)
  return()
endif()

# The trials of tests/schedules, on OpenCL. A driver takes up to a second to build each, so only a
# `share` of the seeds runs.
function(add_trials name target share)
  add_test(NAME ${name} COMMAND schedule_tests --gtest_brief=1
    --gtest_filter=Generators.*:*Attention*:Blocks.FloatActivations)
  set_property(TEST ${name} PROPERTY ENVIRONMENT
    TENON_TRIAL_TARGET=${target} TENON_TRIALS=${share} TENON_CACHE_DIR= ${ARGN})
endfunction()

add_trials(opencl_cpu_schedules opencl:cpu 0.03)
add_trials(opencl_gpu_schedules opencl:gpu 0.03)

# Oclgrind interprets, so it gets the small trials. It reports a fault and carries on.
find_library(OCLGRIND_DRIVER oclgrind-rt-icd PATH_SUFFIXES oclgrind)
add_trials(opencl_oclgrind opencl:gpu 0.4 TENON_TRIAL_FLOPS=50000
  OCL_ICD_VENDORS=${OCLGRIND_DRIVER} OCLGRIND_DATA_RACES=1)
set_property(TEST opencl_oclgrind PROPERTY FAIL_REGULAR_EXPRESSION "Kernel: |FATAL")
if(NOT OCLGRIND_DRIVER)
  set_property(TEST opencl_oclgrind PROPERTY DISABLED ON)
endif()
