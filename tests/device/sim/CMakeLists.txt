semblas_tests(device/sim semblas_sim)
