semblas_tests(cache semblas_cache)
