// The C interface, as in Debian's reference BLAS and OpenBLAS, and gemmt.

names cblas_caxpby cblas_caxpy cblas_ccopy cblas_cdotc cblas_cdotc_sub cblas_cdotu cblas_cdotu_sub
names cblas_cgbmv cblas_cgeadd cblas_cgemm cblas_cgemm3m cblas_cgemmt cblas_cgemmtr cblas_cgemv
names cblas_cgerc cblas_cgeru cblas_chbmv cblas_chemm cblas_chemv cblas_cher cblas_cher2
names cblas_cher2k cblas_cherk cblas_chpmv cblas_chpr cblas_chpr2 cblas_cimatcopy cblas_comatcopy
names cblas_crotg cblas_cscal cblas_csrot cblas_csscal cblas_cswap cblas_csymm cblas_csyr2k
names cblas_csyrk cblas_ctbmv cblas_ctbsv cblas_ctpmv cblas_ctpsv cblas_ctrmm cblas_ctrmv
names cblas_ctrsm cblas_ctrsv cblas_dasum cblas_daxpby cblas_daxpy cblas_dcabs1 cblas_dcopy
names cblas_ddot cblas_dgbmv cblas_dgeadd cblas_dgemm cblas_dgemmt cblas_dgemmtr cblas_dgemv
names cblas_dger cblas_dimatcopy cblas_dnrm2 cblas_domatcopy cblas_drot cblas_drotg cblas_drotm
names cblas_drotmg cblas_dsbmv cblas_dscal cblas_dsdot cblas_dspmv cblas_dspr cblas_dspr2 cblas_dsum
names cblas_dswap cblas_dsymm cblas_dsymv cblas_dsyr cblas_dsyr2 cblas_dsyr2k cblas_dsyrk
names cblas_dtbmv cblas_dtbsv cblas_dtpmv cblas_dtpsv cblas_dtrmm cblas_dtrmv cblas_dtrsm
names cblas_dtrsv cblas_dzasum cblas_dznrm2 cblas_dzsum cblas_icamax cblas_icamin cblas_icmax
names cblas_icmin cblas_idamax cblas_idamin cblas_idmax cblas_idmin cblas_isamax cblas_isamin
names cblas_ismax cblas_ismin cblas_izamax cblas_izamin cblas_izmax cblas_izmin cblas_sasum
names cblas_saxpby cblas_saxpy cblas_scabs1 cblas_scasum cblas_scnrm2 cblas_scopy cblas_scsum
names cblas_sdot cblas_sdsdot cblas_sgbmv cblas_sgeadd cblas_sgemm cblas_sgemmt cblas_sgemmtr
names cblas_sgemv cblas_sger cblas_simatcopy cblas_snrm2 cblas_somatcopy cblas_srot cblas_srotg
names cblas_srotm cblas_srotmg cblas_ssbmv cblas_sscal cblas_sspmv cblas_sspr cblas_sspr2 cblas_ssum
names cblas_sswap cblas_ssymm cblas_ssymv cblas_ssyr cblas_ssyr2 cblas_ssyr2k cblas_ssyrk
names cblas_stbmv cblas_stbsv cblas_stpmv cblas_stpsv cblas_strmm cblas_strmv cblas_strsm
names cblas_strsv cblas_xerbla cblas_zaxpby cblas_zaxpy cblas_zcopy cblas_zdotc cblas_zdotc_sub
names cblas_zdotu cblas_zdotu_sub cblas_zdrot cblas_zdscal cblas_zgbmv cblas_zgeadd cblas_zgemm
names cblas_zgemm3m cblas_zgemmt cblas_zgemmtr cblas_zgemv cblas_zgerc cblas_zgeru cblas_zhbmv
names cblas_zhemm cblas_zhemv cblas_zher cblas_zher2 cblas_zher2k cblas_zherk cblas_zhpmv cblas_zhpr
names cblas_zhpr2 cblas_zimatcopy cblas_zomatcopy cblas_zrotg cblas_zscal cblas_zswap cblas_zsymm
names cblas_zsyr2k cblas_zsyrk cblas_ztbmv cblas_ztbsv cblas_ztpmv cblas_ztpsv cblas_ztrmm
names cblas_ztrmv cblas_ztrsm cblas_ztrsv

// The reference library's two variables, which its test programs use.
.irp name, CBLAS_CallFromC, RowMajorStrg
  .pushsection .bss
  .p2align 2
  .globl \name
  .type \name, %object
  .size \name, 4
  \name: .zero 4
  .popsection
.endr
