find_package(rapidcheck REQUIRED)
giveway_test(unit_test
  SOURCES cluster.cpp random_input.cpp world.cpp
          api_test.cpp backfill_test.cpp busy_day_test.cpp dependencies_test.cpp jobs_test.cpp options_test.cpp
          preemption_test.cpp properties_test.cpp sharing_test.cpp timeline_test.cpp victims_test.cpp
          checkpoint_test.cpp ladder_test.cpp ladder_properties_test.cpp tree_properties_test.cpp
          fair_tree_test.cpp pools_test.cpp forecast_test.cpp history_test.cpp limits_test.cpp people_test.cpp single_tasks_test.cpp
          progress_properties_test.cpp resources_test.cpp restraint_test.cpp switches_test.cpp
          components_test.cpp leaving_test.cpp neighbours_test.cpp retries_test.cpp turns_test.cpp
          handing_back_test.cpp packing_test.cpp
  LIBRARIES giveway_history giveway_simulator rapidcheck)
