# A target for each folder, so that the linker enforces which may use which.
function(scheduler_part name)
  cmake_parse_arguments(ARG "" "USES" "SOURCES" ${ARGN})
  list(TRANSFORM ARG_SOURCES REPLACE ".+" "${name}/\\0.cpp")
  add_library(giveway_${name} STATIC ${ARG_SOURCES})
  target_link_libraries(giveway_${name} PUBLIC ${ARG_USES})
endfunction()

scheduler_part(model USES giveway_api
  SOURCES accounts budgets calendar demands holder invariants jobs line model_cluster model_jobs nodes queue
          scarcity shape tiers usage users)
scheduler_part(policy USES giveway_model
  SOURCES dependencies dependency_cycles eligibility extensions ladder matching pools quotas rights set_asides size)
scheduler_part(placement USES giveway_policy
  SOURCES candidates demand opening pieces placement planner pods shortlist switches vacancies victims)
scheduler_part(explain USES giveway_placement SOURCES attempts backlog forecast notices shares status waiting words)

add_library(giveway_scheduler STATIC
  cycle/admission.cpp cycle/arranging.cpp cycle/dependents.cpp cycle/dispatcher.cpp cycle/enforcement.cpp cycle/giving_way.cpp
  cycle/handing_back.cpp
  cycle/lifecycle.cpp cycle/limit_guards.cpp cycle/line_order.cpp cycle/parking.cpp cycle/pass.cpp cycle/queueing.cpp cycle/restore.cpp cycle/round.cpp
  cycle/single_tasks.cpp cycle/watch.cpp scheduler.cpp)
set_target_properties(giveway_scheduler PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(giveway_scheduler PUBLIC giveway_explain)
