semblas_folder(refine semblas_lapack)
