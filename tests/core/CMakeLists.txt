semblas_tests(core semblas_core)
