add_library(giveway_scheduler STATIC
  accounts.cpp admission.cpp cycle.cpp dependencies.cpp dependency_cycles.cpp enforcement.cpp forecast.cpp
  groups.cpp lifecycle.cpp
  notices.cpp occupancy.cpp opening.cpp placement.cpp planner.cpp queue.cpp rights.cpp rooms.cpp scheduler.cpp
  shape.cpp shortlist.cpp state.cpp status.cpp victims.cpp)
target_link_libraries(giveway_scheduler PUBLIC giveway_api)
