semblas_folder(sched semblas_cache)
