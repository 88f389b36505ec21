semblas_python_tests(src)
