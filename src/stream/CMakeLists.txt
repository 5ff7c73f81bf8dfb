matmill_layer(stream
  checkpoint/checkpoints.cpp
  checkpoint/resume.cpp
  distribute/follower.cpp
  distribute/leader.cpp
  distribute/sharing.cpp
  distribute/team.cpp
  distribute/turn.cpp
  distribute/workers.cpp
  execute/blend.cpp
  execute/executor.cpp
  execute/feed.cpp
  execute/products.cpp
  execute/unpack.cpp
  plan/budget.cpp
  plan/buffers.cpp
  plan/forecast.cpp
  plan/model.cpp
  plan/plan.cpp
  plan/planner.cpp
  plan/schedule.cpp
  plan/staging.cpp
  plan/workload.cpp
  transfer/cache.cpp
  transfer/copy.cpp
  transfer/link.cpp
  transfer/pinning.cpp
  transfer/pump.cpp
  transfer/scan.cpp)
set_source_files_properties(checkpoint/resume.cpp PROPERTIES
  COMPILE_DEFINITIONS MATMILL_VERSION="${PROJECT_VERSION}")
target_link_libraries(matmill_stream PUBLIC matmill_io matmill_cpu matmill_gpu)
if(MATMILL_HAS_CUDA)
  target_compile_definitions(matmill_stream PUBLIC MATMILL_HAS_CUDA)
  matmill_passes(stream execute/blend.cu execute/unpack.cu)
endif()
