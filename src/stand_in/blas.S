// libblas.so.3: all that Debian's reference BLAS and OpenBLAS export under that name, and gemmt.

#include "src/stand_in/trampolines.inc"
#include "src/stand_in/cblas.inc"

names __xerbla caxpby_ caxpy_ caxpyc_ ccopy_ cdotc_ cdotcsub_ cdotu_ cdotusub_ cgbmv_ cgeadd_
names cgemm3m_ cgemm_ cgemmt_ cgemmtr_ cgemv_ cgerc_ cgeru_ chbmv_ chemm_ chemv_ cher2_ cher2k_
names cher_ cherk_ chpmv_ chpr2_ chpr_ cimatcopy_ comatcopy_ crotg_ csbmv_ cscal_ cspr2_ csrot_
names csscal_ cswap_ csymm_ csyr2_ csyr2k_ csyrk_ ctbmv_ ctbsv_ ctpmv_ ctpsv_ ctrmm_ ctrmv_ ctrsm_
names ctrsv_ damax_ damin_ dasum_ dasumsub_ daxpby_ daxpy_ dcabs1_ dcabs1sub_ dcopy_ ddot_ ddotsub_
names dgbmv_ dgeadd_ dgemm_ dgemmt_ dgemmtr_ dgemv_ dger_ dimatcopy_ dmax_ dmin_ dnrm2_ dnrm2sub_
names domatcopy_ drot_ drotg_ drotm_ drotmg_ dsbmv_ dscal_ dsdot_ dsdotsub_ dspmv_ dspr2_ dspr_
names dsum_ dswap_ dsymm_ dsymv_ dsyr2_ dsyr2k_ dsyr_ dsyrk_ dtbmv_ dtbsv_ dtpmv_ dtpsv_ dtrmm_
names dtrmv_ dtrsm_ dtrsv_ dzamax_ dzamin_ dzasum_ dzasumsub_ dznrm2_ dznrm2sub_ dzsum_ icamax_
names icamaxsub_ icamin_ idamax_ idamaxsub_ idamin_ idmax_ idmin_ isamax_ isamaxsub_ isamin_ ismax_
names ismin_ izamax_ izamaxsub_ izamin_ lsame_ samax_ samin_ sasum_ sasumsub_ saxpby_ saxpy_ scabs1_
names scabs1sub_ scamax_ scamin_ scasum_ scasumsub_ scnrm2_ scnrm2sub_ scopy_ scsum_ sdot_ sdotsub_
names sdsdot_ sdsdotsub_ sgbmv_ sgeadd_ sgemm_ sgemmt_ sgemmtr_ sgemv_ sger_ simatcopy_ smax_ smin_
names snrm2_ snrm2sub_ somatcopy_ srot_ srotg_ srotm_ srotmg_ ssbmv_ sscal_ sspmv_ sspr2_ sspr_
names ssum_ sswap_ ssymm_ ssymv_ ssyr2_ ssyr2k_ ssyr_ ssyrk_ stbmv_ stbsv_ stpmv_ stpsv_ strmm_
names strmv_ strsm_ strsv_ xerbla_ xerbla_array_ zaxpby_ zaxpy_ zaxpyc_ zcopy_ zdotc_ zdotcsub_
names zdotu_ zdotusub_ zdrot_ zdscal_ zgbmv_ zgeadd_ zgemm3m_ zgemm_ zgemmt_ zgemmtr_ zgemv_ zgerc_
names zgeru_ zhbmv_ zhemm_ zhemv_ zher2_ zher2k_ zher_ zherk_ zhpmv_ zhpr2_ zhpr_ zimatcopy_
names zomatcopy_ zrotg_ zsbmv_ zscal_ zspr2_ zswap_ zsymm_ zsyr2_ zsyr2k_ zsyrk_ ztbmv_ ztbsv_
names ztpmv_ ztpsv_ ztrmm_ ztrmv_ ztrsm_ ztrsv_
