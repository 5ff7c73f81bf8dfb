matmill_test(team_test
  SOURCES team_test.cpp turn_test.cpp
  LIBRARIES matmill_simulated_device)
matmill_pytest(team.devices "test_devices and not gpu" "")
matmill_pytest(team.devices.gpu "test_devices and gpu" gpu)
matmill_mpi_pytest(team.ranks "test_ranks and not gpu" "")
matmill_mpi_pytest(team.ranks.gpu "test_ranks and gpu" gpu)
