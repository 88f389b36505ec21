semblas_folder(blas semblas_sched)
