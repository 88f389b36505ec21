// liblapack.so.3: all that Debian's reference LAPACK and OpenBLAS export under that name.

#include "src/stand_in/trampolines.inc"

names __la_xisnan_MOD_disnan __la_xisnan_MOD_sisnan __xerbla cbbcsd_ cbdsqr_ cgbbrd_ cgbcon_ cgbequ_
names cgbequb_ cgbrfs_ cgbsv_ cgbsvx_ cgbtf2_ cgbtrf_ cgbtrs_ cgebak_ cgebal_ cgebd2_ cgebrd_
names cgecon_ cgeequ_ cgeequb_ cgees_ cgeesx_ cgeev_ cgeevx_ cgegs_ cgegv_ cgehd2_ cgehrd_ cgejsv_
names cgelq2_ cgelq_ cgelqf_ cgelqt3_ cgelqt_ cgels_ cgelsd_ cgelss_ cgelst_ cgelsx_ cgelsy_ cgemlq_
names cgemlqt_ cgemqr_ cgemqrt_ cgeql2_ cgeqlf_ cgeqp3_ cgeqpf_ cgeqr2_ cgeqr2p_ cgeqr_ cgeqrf_
names cgeqrfp_ cgeqrt2_ cgeqrt3_ cgeqrt_ cgerfs_ cgerq2_ cgerqf_ cgesc2_ cgesdd_ cgesv_ cgesvd_
names cgesvdq_ cgesvdx_ cgesvj_ cgesvx_ cgetc2_ cgetf2_ cgetrf2_ cgetrf_ cgetri_ cgetrs_ cgetsls_
names cgetsqrhrt_ cggbak_ cggbal_ cgges3_ cgges_ cggesx_ cggev3_ cggev_ cggevx_ cggglm_ cgghd3_
names cgghrd_ cgglse_ cggqrf_ cggrqf_ cggsvd3_ cggsvd_ cggsvp3_ cggsvp_ cgsvj0_ cgsvj1_ cgtcon_
names cgtrfs_ cgtsv_ cgtsvx_ cgttrf_ cgttrs_ cgtts2_ chb2st_kernels_ chbev_ chbev_2stage_ chbevd_
names chbevd_2stage_ chbevx_ chbevx_2stage_ chbgst_ chbgv_ chbgvd_ chbgvx_ chbtrd_ checon_ checon_3_
names checon_rook_ cheequb_ cheev_ cheev_2stage_ cheevd_ cheevd_2stage_ cheevr_ cheevr_2stage_
names cheevx_ cheevx_2stage_ chegs2_ chegst_ chegv_ chegv_2stage_ chegvd_ chegvx_ cherfs_ chesv_
names chesv_aa_ chesv_aa_2stage_ chesv_rk_ chesv_rook_ chesvx_ cheswapr_ chetd2_ chetf2_ chetf2_rk_
names chetf2_rook_ chetrd_ chetrd_2stage_ chetrd_hb2st_ chetrd_he2hb_ chetrf_ chetrf_aa_
names chetrf_aa_2stage_ chetrf_rk_ chetrf_rook_ chetri2_ chetri2x_ chetri_ chetri_3_ chetri_3x_
names chetri_rook_ chetrs2_ chetrs_ chetrs_3_ chetrs_aa_ chetrs_aa_2stage_ chetrs_rook_ chfrk_
names chgeqz_ chla_transtype_ chpcon_ chpev_ chpevd_ chpevx_ chpgst_ chpgv_ chpgvd_ chpgvx_ chprfs_
names chpsv_ chpsvx_ chptrd_ chptrf_ chptri_ chptrs_ chsein_ chseqr_ clabrd_ clacgv_ clacn2_ clacon_
names clacp2_ clacpy_ clacrm_ clacrt_ cladiv_ claed0_ claed7_ claed8_ claein_ claesy_ claev2_
names clag2z_ clags2_ clagtm_ clahef_ clahef_aa_ clahef_rk_ clahef_rook_ clahqr_ clahr2_ clahrd_
names claic1_ clals0_ clalsa_ clalsd_ clamswlq_ clamtsqr_ clangb_ clange_ clangt_ clanhb_ clanhe_
names clanhf_ clanhp_ clanhs_ clanht_ clansb_ clansp_ clansy_ clantb_ clantp_ clantr_ clapll_
names clapmr_ clapmt_ claqgb_ claqge_ claqhb_ claqhe_ claqhp_ claqp2_ claqps_ claqr0_ claqr1_
names claqr2_ claqr3_ claqr4_ claqr5_ claqsb_ claqsp_ claqsy_ claqz0_ claqz1_ claqz2_ claqz3_
names clar1v_ clar2v_ clarcm_ clarf_ clarfb_ clarfb_gett_ clarfg_ clarfgp_ clarft_ clarfx_ clarfy_
names clargv_ clarnv_ clarrv_ clartg_ clartv_ clarz_ clarzb_ clarzt_ clascl_ claset_ clasr_ classq_
names claswlq_ claswp_ clasyf_ clasyf_aa_ clasyf_rk_ clasyf_rook_ clatbs_ clatdf_ clatps_ clatrd_
names clatrs3_ clatrs_ clatrz_ clatsqr_ clatzm_ claunhr_col_getrfnp2_ claunhr_col_getrfnp_ clauu2_
names clauum_ cpbcon_ cpbequ_ cpbrfs_ cpbstf_ cpbsv_ cpbsvx_ cpbtf2_ cpbtrf_ cpbtrs_ cpftrf_ cpftri_
names cpftrs_ cpocon_ cpoequ_ cpoequb_ cporfs_ cposv_ cposvx_ cpotf2_ cpotrf2_ cpotrf_ cpotri_
names cpotrs_ cppcon_ cppequ_ cpprfs_ cppsv_ cppsvx_ cpptrf_ cpptri_ cpptrs_ cpstf2_ cpstrf_ cptcon_
names cpteqr_ cptrfs_ cptsv_ cptsvx_ cpttrf_ cpttrs_ cptts2_ crot_ cspcon_ cspmv_ cspr_ csprfs_
names cspsv_ cspsvx_ csptrf_ csptri_ csptrs_ csrscl_ cstedc_ cstegr_ cstein_ cstemr_ csteqr_ csycon_
names csycon_3_ csycon_rook_ csyconv_ csyconvf_ csyconvf_rook_ csyequb_ csymv_ csyr_ csyrfs_ csysv_
names csysv_aa_ csysv_aa_2stage_ csysv_rk_ csysv_rook_ csysvx_ csyswapr_ csytf2_ csytf2_rk_
names csytf2_rook_ csytrf_ csytrf_aa_ csytrf_aa_2stage_ csytrf_rk_ csytrf_rook_ csytri2_ csytri2x_
names csytri_ csytri_3_ csytri_3x_ csytri_rook_ csytrs2_ csytrs_ csytrs_3_ csytrs_aa_
names csytrs_aa_2stage_ csytrs_rook_ ctbcon_ ctbrfs_ ctbtrs_ ctfsm_ ctftri_ ctfttp_ ctfttr_ ctgevc_
names ctgex2_ ctgexc_ ctgsen_ ctgsja_ ctgsna_ ctgsy2_ ctgsyl_ ctpcon_ ctplqt2_ ctplqt_ ctpmlqt_
names ctpmqrt_ ctpqrt2_ ctpqrt_ ctprfb_ ctprfs_ ctptri_ ctptrs_ ctpttf_ ctpttr_ ctrcon_ ctrevc3_
names ctrevc_ ctrexc_ ctrrfs_ ctrsen_ ctrsna_ ctrsyl3_ ctrsyl_ ctrti2_ ctrtri_ ctrtrs_ ctrttf_
names ctrttp_ ctzrqf_ ctzrzf_ cunbdb1_ cunbdb2_ cunbdb3_ cunbdb4_ cunbdb5_ cunbdb6_ cunbdb_
names cuncsd2by1_ cuncsd_ cung2l_ cung2r_ cungbr_ cunghr_ cungl2_ cunglq_ cungql_ cungqr_ cungr2_
names cungrq_ cungtr_ cungtsqr_ cungtsqr_row_ cunhr_col_ cunm22_ cunm2l_ cunm2r_ cunmbr_ cunmhr_
names cunml2_ cunmlq_ cunmql_ cunmqr_ cunmr2_ cunmr3_ cunmrq_ cunmrz_ cunmtr_ cupgtr_ cupmtr_
names dbbcsd_ dbdsdc_ dbdsqr_ dbdsvdx_ ddisna_ dgbbrd_ dgbcon_ dgbequ_ dgbequb_ dgbrfs_ dgbsv_
names dgbsvx_ dgbtf2_ dgbtrf_ dgbtrs_ dgebak_ dgebal_ dgebd2_ dgebrd_ dgecon_ dgeequ_ dgeequb_
names dgees_ dgeesx_ dgeev_ dgeevx_ dgegs_ dgegv_ dgehd2_ dgehrd_ dgejsv_ dgelq2_ dgelq_ dgelqf_
names dgelqt3_ dgelqt_ dgels_ dgelsd_ dgelss_ dgelst_ dgelsx_ dgelsy_ dgemlq_ dgemlqt_ dgemqr_
names dgemqrt_ dgeql2_ dgeqlf_ dgeqp3_ dgeqpf_ dgeqr2_ dgeqr2p_ dgeqr_ dgeqrf_ dgeqrfp_ dgeqrt2_
names dgeqrt3_ dgeqrt_ dgerfs_ dgerq2_ dgerqf_ dgesc2_ dgesdd_ dgesv_ dgesvd_ dgesvdq_ dgesvdx_
names dgesvj_ dgesvx_ dgetc2_ dgetf2_ dgetrf2_ dgetrf_ dgetri_ dgetrs_ dgetsls_ dgetsqrhrt_ dggbak_
names dggbal_ dgges3_ dgges_ dggesx_ dggev3_ dggev_ dggevx_ dggglm_ dgghd3_ dgghrd_ dgglse_ dggqrf_
names dggrqf_ dggsvd3_ dggsvd_ dggsvp3_ dggsvp_ dgsvj0_ dgsvj1_ dgtcon_ dgtrfs_ dgtsv_ dgtsvx_
names dgttrf_ dgttrs_ dgtts2_ dhgeqz_ dhsein_ dhseqr_ disnan_ dlabad_ dlabrd_ dlacn2_ dlacon_
names dlacpy_ dladiv1_ dladiv2_ dladiv_ dlae2_ dlaebz_ dlaed0_ dlaed1_ dlaed2_ dlaed3_ dlaed4_
names dlaed5_ dlaed6_ dlaed7_ dlaed8_ dlaed9_ dlaeda_ dlaein_ dlaev2_ dlaexc_ dlag2_ dlag2s_ dlags2_
names dlagtf_ dlagtm_ dlagts_ dlagv2_ dlahqr_ dlahr2_ dlahrd_ dlaic1_ dlaisnan_ dlaln2_ dlals0_
names dlalsa_ dlalsd_ dlamc3_ dlamch_ dlamrg_ dlamswlq_ dlamtsqr_ dlaneg_ dlangb_ dlange_ dlangt_
names dlanhs_ dlansb_ dlansf_ dlansp_ dlanst_ dlansy_ dlantb_ dlantp_ dlantr_ dlanv2_
names dlaorhr_col_getrfnp2_ dlaorhr_col_getrfnp_ dlapll_ dlapmr_ dlapmt_ dlapy2_ dlapy3_ dlaqgb_
names dlaqge_ dlaqp2_ dlaqps_ dlaqr0_ dlaqr1_ dlaqr2_ dlaqr3_ dlaqr4_ dlaqr5_ dlaqsb_ dlaqsp_
names dlaqsy_ dlaqtr_ dlaqz0_ dlaqz1_ dlaqz2_ dlaqz3_ dlaqz4_ dlar1v_ dlar2v_ dlarf_ dlarfb_
names dlarfb_gett_ dlarfg_ dlarfgp_ dlarft_ dlarfx_ dlarfy_ dlargv_ dlarmm_ dlarnv_ dlarra_ dlarrb_
names dlarrc_ dlarrd_ dlarre_ dlarrf_ dlarrj_ dlarrk_ dlarrr_ dlarrv_ dlartg_ dlartgp_ dlartgs_
names dlartv_ dlaruv_ dlarz_ dlarzb_ dlarzt_ dlas2_ dlascl_ dlasd0_ dlasd1_ dlasd2_ dlasd3_ dlasd4_
names dlasd5_ dlasd6_ dlasd7_ dlasd8_ dlasda_ dlasdq_ dlasdt_ dlaset_ dlasq1_ dlasq2_ dlasq3_
names dlasq4_ dlasq5_ dlasq6_ dlasr_ dlasrt_ dlassq_ dlasv2_ dlaswlq_ dlaswp_ dlasy2_ dlasyf_
names dlasyf_aa_ dlasyf_rk_ dlasyf_rook_ dlat2s_ dlatbs_ dlatdf_ dlatps_ dlatrd_ dlatrs3_ dlatrs_
names dlatrz_ dlatsqr_ dlatzm_ dlauu2_ dlauum_ dopgtr_ dopmtr_ dorbdb1_ dorbdb2_ dorbdb3_ dorbdb4_
names dorbdb5_ dorbdb6_ dorbdb_ dorcsd2by1_ dorcsd_ dorg2l_ dorg2r_ dorgbr_ dorghr_ dorgl2_ dorglq_
names dorgql_ dorgqr_ dorgr2_ dorgrq_ dorgtr_ dorgtsqr_ dorgtsqr_row_ dorhr_col_ dorm22_ dorm2l_
names dorm2r_ dormbr_ dormhr_ dorml2_ dormlq_ dormql_ dormqr_ dormr2_ dormr3_ dormrq_ dormrz_
names dormtr_ dpbcon_ dpbequ_ dpbrfs_ dpbstf_ dpbsv_ dpbsvx_ dpbtf2_ dpbtrf_ dpbtrs_ dpftrf_ dpftri_
names dpftrs_ dpocon_ dpoequ_ dpoequb_ dporfs_ dposv_ dposvx_ dpotf2_ dpotrf2_ dpotrf_ dpotri_
names dpotrs_ dppcon_ dppequ_ dpprfs_ dppsv_ dppsvx_ dpptrf_ dpptri_ dpptrs_ dpstf2_ dpstrf_ dptcon_
names dpteqr_ dptrfs_ dptsv_ dptsvx_ dpttrf_ dpttrs_ dptts2_ droundup_lwork_ drscl_ dsb2st_kernels_
names dsbev_ dsbev_2stage_ dsbevd_ dsbevd_2stage_ dsbevx_ dsbevx_2stage_ dsbgst_ dsbgv_ dsbgvd_
names dsbgvx_ dsbtrd_ dsecnd_ dsfrk_ dsgesv_ dspcon_ dspev_ dspevd_ dspevx_ dspgst_ dspgv_ dspgvd_
names dspgvx_ dsposv_ dsprfs_ dspsv_ dspsvx_ dsptrd_ dsptrf_ dsptri_ dsptrs_ dstebz_ dstedc_ dstegr_
names dstein_ dstemr_ dsteqr_ dsterf_ dstev_ dstevd_ dstevr_ dstevx_ dsycon_ dsycon_3_ dsycon_rook_
names dsyconv_ dsyconvf_ dsyconvf_rook_ dsyequb_ dsyev_ dsyev_2stage_ dsyevd_ dsyevd_2stage_ dsyevr_
names dsyevr_2stage_ dsyevx_ dsyevx_2stage_ dsygs2_ dsygst_ dsygv_ dsygv_2stage_ dsygvd_ dsygvx_
names dsyrfs_ dsysv_ dsysv_aa_ dsysv_aa_2stage_ dsysv_rk_ dsysv_rook_ dsysvx_ dsyswapr_ dsytd2_
names dsytf2_ dsytf2_rk_ dsytf2_rook_ dsytrd_ dsytrd_2stage_ dsytrd_sb2st_ dsytrd_sy2sb_ dsytrf_
names dsytrf_aa_ dsytrf_aa_2stage_ dsytrf_rk_ dsytrf_rook_ dsytri2_ dsytri2x_ dsytri_ dsytri_3_
names dsytri_3x_ dsytri_rook_ dsytrs2_ dsytrs_ dsytrs_3_ dsytrs_aa_ dsytrs_aa_2stage_ dsytrs_rook_
names dtbcon_ dtbrfs_ dtbtrs_ dtfsm_ dtftri_ dtfttp_ dtfttr_ dtgevc_ dtgex2_ dtgexc_ dtgsen_ dtgsja_
names dtgsna_ dtgsy2_ dtgsyl_ dtpcon_ dtplqt2_ dtplqt_ dtpmlqt_ dtpmqrt_ dtpqrt2_ dtpqrt_ dtprfb_
names dtprfs_ dtptri_ dtptrs_ dtpttf_ dtpttr_ dtrcon_ dtrevc3_ dtrevc_ dtrexc_ dtrrfs_ dtrsen_
names dtrsna_ dtrsyl3_ dtrsyl_ dtrti2_ dtrtri_ dtrtrs_ dtrttf_ dtrttp_ dtzrqf_ dtzrzf_ dzsum1_
names icmax1_ ieeeck_ ilaclc_ ilaclr_ iladiag_ iladlc_ iladlr_ ilaenv2stage_ ilaenv_ ilaprec_
names ilaslc_ ilaslr_ ilatrans_ ilauplo_ ilaver_ ilazlc_ ilazlr_ iparam2stage_ iparmq_ izmax1_
names lsame_ lsamen_ sbbcsd_ sbdsdc_ sbdsqr_ sbdsvdx_ scsum1_ sdisna_ second_ sgbbrd_ sgbcon_
names sgbequ_ sgbequb_ sgbrfs_ sgbsv_ sgbsvx_ sgbtf2_ sgbtrf_ sgbtrs_ sgebak_ sgebal_ sgebd2_
names sgebrd_ sgecon_ sgeequ_ sgeequb_ sgees_ sgeesx_ sgeev_ sgeevx_ sgegs_ sgegv_ sgehd2_ sgehrd_
names sgejsv_ sgelq2_ sgelq_ sgelqf_ sgelqt3_ sgelqt_ sgels_ sgelsd_ sgelss_ sgelst_ sgelsx_ sgelsy_
names sgemlq_ sgemlqt_ sgemqr_ sgemqrt_ sgeql2_ sgeqlf_ sgeqp3_ sgeqpf_ sgeqr2_ sgeqr2p_ sgeqr_
names sgeqrf_ sgeqrfp_ sgeqrt2_ sgeqrt3_ sgeqrt_ sgerfs_ sgerq2_ sgerqf_ sgesc2_ sgesdd_ sgesv_
names sgesvd_ sgesvdq_ sgesvdx_ sgesvj_ sgesvx_ sgetc2_ sgetf2_ sgetrf2_ sgetrf_ sgetri_ sgetrs_
names sgetsls_ sgetsqrhrt_ sggbak_ sggbal_ sgges3_ sgges_ sggesx_ sggev3_ sggev_ sggevx_ sggglm_
names sgghd3_ sgghrd_ sgglse_ sggqrf_ sggrqf_ sggsvd3_ sggsvd_ sggsvp3_ sggsvp_ sgsvj0_ sgsvj1_
names sgtcon_ sgtrfs_ sgtsv_ sgtsvx_ sgttrf_ sgttrs_ sgtts2_ shgeqz_ shsein_ shseqr_ sisnan_ slabad_
names slabrd_ slacn2_ slacon_ slacpy_ sladiv1_ sladiv2_ sladiv_ slae2_ slaebz_ slaed0_ slaed1_
names slaed2_ slaed3_ slaed4_ slaed5_ slaed6_ slaed7_ slaed8_ slaed9_ slaeda_ slaein_ slaev2_
names slaexc_ slag2_ slag2d_ slags2_ slagtf_ slagtm_ slagts_ slagv2_ slahqr_ slahr2_ slahrd_ slaic1_
names slaisnan_ slaln2_ slals0_ slalsa_ slalsd_ slamc3_ slamch_ slamrg_ slamswlq_ slamtsqr_ slaneg_
names slangb_ slange_ slangt_ slanhs_ slansb_ slansf_ slansp_ slanst_ slansy_ slantb_ slantp_
names slantr_ slanv2_ slaorhr_col_getrfnp2_ slaorhr_col_getrfnp_ slapll_ slapmr_ slapmt_ slapy2_
names slapy3_ slaqgb_ slaqge_ slaqp2_ slaqps_ slaqr0_ slaqr1_ slaqr2_ slaqr3_ slaqr4_ slaqr5_
names slaqsb_ slaqsp_ slaqsy_ slaqtr_ slaqz0_ slaqz1_ slaqz2_ slaqz3_ slaqz4_ slar1v_ slar2v_ slarf_
names slarfb_ slarfb_gett_ slarfg_ slarfgp_ slarft_ slarfx_ slarfy_ slargv_ slarmm_ slarnv_ slarra_
names slarrb_ slarrc_ slarrd_ slarre_ slarrf_ slarrj_ slarrk_ slarrr_ slarrv_ slartg_ slartgp_
names slartgs_ slartv_ slaruv_ slarz_ slarzb_ slarzt_ slas2_ slascl_ slasd0_ slasd1_ slasd2_ slasd3_
names slasd4_ slasd5_ slasd6_ slasd7_ slasd8_ slasda_ slasdq_ slasdt_ slaset_ slasq1_ slasq2_
names slasq3_ slasq4_ slasq5_ slasq6_ slasr_ slasrt_ slassq_ slasv2_ slaswlq_ slaswp_ slasy2_
names slasyf_ slasyf_aa_ slasyf_rk_ slasyf_rook_ slatbs_ slatdf_ slatps_ slatrd_ slatrs3_ slatrs_
names slatrz_ slatsqr_ slatzm_ slauu2_ slauum_ sopgtr_ sopmtr_ sorbdb1_ sorbdb2_ sorbdb3_ sorbdb4_
names sorbdb5_ sorbdb6_ sorbdb_ sorcsd2by1_ sorcsd_ sorg2l_ sorg2r_ sorgbr_ sorghr_ sorgl2_ sorglq_
names sorgql_ sorgqr_ sorgr2_ sorgrq_ sorgtr_ sorgtsqr_ sorgtsqr_row_ sorhr_col_ sorm22_ sorm2l_
names sorm2r_ sormbr_ sormhr_ sorml2_ sormlq_ sormql_ sormqr_ sormr2_ sormr3_ sormrq_ sormrz_
names sormtr_ spbcon_ spbequ_ spbrfs_ spbstf_ spbsv_ spbsvx_ spbtf2_ spbtrf_ spbtrs_ spftrf_ spftri_
names spftrs_ spocon_ spoequ_ spoequb_ sporfs_ sposv_ sposvx_ spotf2_ spotrf2_ spotrf_ spotri_
names spotrs_ sppcon_ sppequ_ spprfs_ sppsv_ sppsvx_ spptrf_ spptri_ spptrs_ spstf2_ spstrf_ sptcon_
names spteqr_ sptrfs_ sptsv_ sptsvx_ spttrf_ spttrs_ sptts2_ sroundup_lwork_ srscl_ ssb2st_kernels_
names ssbev_ ssbev_2stage_ ssbevd_ ssbevd_2stage_ ssbevx_ ssbevx_2stage_ ssbgst_ ssbgv_ ssbgvd_
names ssbgvx_ ssbtrd_ ssfrk_ sspcon_ sspev_ sspevd_ sspevx_ sspgst_ sspgv_ sspgvd_ sspgvx_ ssprfs_
names sspsv_ sspsvx_ ssptrd_ ssptrf_ ssptri_ ssptrs_ sstebz_ sstedc_ sstegr_ sstein_ sstemr_ ssteqr_
names ssterf_ sstev_ sstevd_ sstevr_ sstevx_ ssycon_ ssycon_3_ ssycon_rook_ ssyconv_ ssyconvf_
names ssyconvf_rook_ ssyequb_ ssyev_ ssyev_2stage_ ssyevd_ ssyevd_2stage_ ssyevr_ ssyevr_2stage_
names ssyevx_ ssyevx_2stage_ ssygs2_ ssygst_ ssygv_ ssygv_2stage_ ssygvd_ ssygvx_ ssyrfs_ ssysv_
names ssysv_aa_ ssysv_aa_2stage_ ssysv_rk_ ssysv_rook_ ssysvx_ ssyswapr_ ssytd2_ ssytf2_ ssytf2_rk_
names ssytf2_rook_ ssytrd_ ssytrd_2stage_ ssytrd_sb2st_ ssytrd_sy2sb_ ssytrf_ ssytrf_aa_
names ssytrf_aa_2stage_ ssytrf_rk_ ssytrf_rook_ ssytri2_ ssytri2x_ ssytri_ ssytri_3_ ssytri_3x_
names ssytri_rook_ ssytrs2_ ssytrs_ ssytrs_3_ ssytrs_aa_ ssytrs_aa_2stage_ ssytrs_rook_ stbcon_
names stbrfs_ stbtrs_ stfsm_ stftri_ stfttp_ stfttr_ stgevc_ stgex2_ stgexc_ stgsen_ stgsja_ stgsna_
names stgsy2_ stgsyl_ stpcon_ stplqt2_ stplqt_ stpmlqt_ stpmqrt_ stpqrt2_ stpqrt_ stprfb_ stprfs_
names stptri_ stptrs_ stpttf_ stpttr_ strcon_ strevc3_ strevc_ strexc_ strrfs_ strsen_ strsna_
names strsyl3_ strsyl_ strti2_ strtri_ strtrs_ strttf_ strttp_ stzrqf_ stzrzf_ xerbla_ xerbla_array_
names zbbcsd_ zbdsqr_ zcgesv_ zcposv_ zdrscl_ zgbbrd_ zgbcon_ zgbequ_ zgbequb_ zgbrfs_ zgbsv_
names zgbsvx_ zgbtf2_ zgbtrf_ zgbtrs_ zgebak_ zgebal_ zgebd2_ zgebrd_ zgecon_ zgeequ_ zgeequb_
names zgees_ zgeesx_ zgeev_ zgeevx_ zgegs_ zgegv_ zgehd2_ zgehrd_ zgejsv_ zgelq2_ zgelq_ zgelqf_
names zgelqt3_ zgelqt_ zgels_ zgelsd_ zgelss_ zgelst_ zgelsx_ zgelsy_ zgemlq_ zgemlqt_ zgemqr_
names zgemqrt_ zgeql2_ zgeqlf_ zgeqp3_ zgeqpf_ zgeqr2_ zgeqr2p_ zgeqr_ zgeqrf_ zgeqrfp_ zgeqrt2_
names zgeqrt3_ zgeqrt_ zgerfs_ zgerq2_ zgerqf_ zgesc2_ zgesdd_ zgesv_ zgesvd_ zgesvdq_ zgesvdx_
names zgesvj_ zgesvx_ zgetc2_ zgetf2_ zgetrf2_ zgetrf_ zgetri_ zgetrs_ zgetsls_ zgetsqrhrt_ zggbak_
names zggbal_ zgges3_ zgges_ zggesx_ zggev3_ zggev_ zggevx_ zggglm_ zgghd3_ zgghrd_ zgglse_ zggqrf_
names zggrqf_ zggsvd3_ zggsvd_ zggsvp3_ zggsvp_ zgsvj0_ zgsvj1_ zgtcon_ zgtrfs_ zgtsv_ zgtsvx_
names zgttrf_ zgttrs_ zgtts2_ zhb2st_kernels_ zhbev_ zhbev_2stage_ zhbevd_ zhbevd_2stage_ zhbevx_
names zhbevx_2stage_ zhbgst_ zhbgv_ zhbgvd_ zhbgvx_ zhbtrd_ zhecon_ zhecon_3_ zhecon_rook_ zheequb_
names zheev_ zheev_2stage_ zheevd_ zheevd_2stage_ zheevr_ zheevr_2stage_ zheevx_ zheevx_2stage_
names zhegs2_ zhegst_ zhegv_ zhegv_2stage_ zhegvd_ zhegvx_ zherfs_ zhesv_ zhesv_aa_ zhesv_aa_2stage_
names zhesv_rk_ zhesv_rook_ zhesvx_ zheswapr_ zhetd2_ zhetf2_ zhetf2_rk_ zhetf2_rook_ zhetrd_
names zhetrd_2stage_ zhetrd_hb2st_ zhetrd_he2hb_ zhetrf_ zhetrf_aa_ zhetrf_aa_2stage_ zhetrf_rk_
names zhetrf_rook_ zhetri2_ zhetri2x_ zhetri_ zhetri_3_ zhetri_3x_ zhetri_rook_ zhetrs2_ zhetrs_
names zhetrs_3_ zhetrs_aa_ zhetrs_aa_2stage_ zhetrs_rook_ zhfrk_ zhgeqz_ zhpcon_ zhpev_ zhpevd_
names zhpevx_ zhpgst_ zhpgv_ zhpgvd_ zhpgvx_ zhprfs_ zhpsv_ zhpsvx_ zhptrd_ zhptrf_ zhptri_ zhptrs_
names zhsein_ zhseqr_ zlabrd_ zlacgv_ zlacn2_ zlacon_ zlacp2_ zlacpy_ zlacrm_ zlacrt_ zladiv_
names zlaed0_ zlaed7_ zlaed8_ zlaein_ zlaesy_ zlaev2_ zlag2c_ zlags2_ zlagtm_ zlahef_ zlahef_aa_
names zlahef_rk_ zlahef_rook_ zlahqr_ zlahr2_ zlahrd_ zlaic1_ zlals0_ zlalsa_ zlalsd_ zlamswlq_
names zlamtsqr_ zlangb_ zlange_ zlangt_ zlanhb_ zlanhe_ zlanhf_ zlanhp_ zlanhs_ zlanht_ zlansb_
names zlansp_ zlansy_ zlantb_ zlantp_ zlantr_ zlapll_ zlapmr_ zlapmt_ zlaqgb_ zlaqge_ zlaqhb_
names zlaqhe_ zlaqhp_ zlaqp2_ zlaqps_ zlaqr0_ zlaqr1_ zlaqr2_ zlaqr3_ zlaqr4_ zlaqr5_ zlaqsb_
names zlaqsp_ zlaqsy_ zlaqz0_ zlaqz1_ zlaqz2_ zlaqz3_ zlar1v_ zlar2v_ zlarcm_ zlarf_ zlarfb_
names zlarfb_gett_ zlarfg_ zlarfgp_ zlarft_ zlarfx_ zlarfy_ zlargv_ zlarnv_ zlarrv_ zlartg_ zlartv_
names zlarz_ zlarzb_ zlarzt_ zlascl_ zlaset_ zlasr_ zlassq_ zlaswlq_ zlaswp_ zlasyf_ zlasyf_aa_
names zlasyf_rk_ zlasyf_rook_ zlat2c_ zlatbs_ zlatdf_ zlatps_ zlatrd_ zlatrs3_ zlatrs_ zlatrz_
names zlatsqr_ zlatzm_ zlaunhr_col_getrfnp2_ zlaunhr_col_getrfnp_ zlauu2_ zlauum_ zpbcon_ zpbequ_
names zpbrfs_ zpbstf_ zpbsv_ zpbsvx_ zpbtf2_ zpbtrf_ zpbtrs_ zpftrf_ zpftri_ zpftrs_ zpocon_ zpoequ_
names zpoequb_ zporfs_ zposv_ zposvx_ zpotf2_ zpotrf2_ zpotrf_ zpotri_ zpotrs_ zppcon_ zppequ_
names zpprfs_ zppsv_ zppsvx_ zpptrf_ zpptri_ zpptrs_ zpstf2_ zpstrf_ zptcon_ zpteqr_ zptrfs_ zptsv_
names zptsvx_ zpttrf_ zpttrs_ zptts2_ zrot_ zspcon_ zspmv_ zspr_ zsprfs_ zspsv_ zspsvx_ zsptrf_
names zsptri_ zsptrs_ zstedc_ zstegr_ zstein_ zstemr_ zsteqr_ zsycon_ zsycon_3_ zsycon_rook_
names zsyconv_ zsyconvf_ zsyconvf_rook_ zsyequb_ zsymv_ zsyr_ zsyrfs_ zsysv_ zsysv_aa_
names zsysv_aa_2stage_ zsysv_rk_ zsysv_rook_ zsysvx_ zsyswapr_ zsytf2_ zsytf2_rk_ zsytf2_rook_
names zsytrf_ zsytrf_aa_ zsytrf_aa_2stage_ zsytrf_rk_ zsytrf_rook_ zsytri2_ zsytri2x_ zsytri_
names zsytri_3_ zsytri_3x_ zsytri_rook_ zsytrs2_ zsytrs_ zsytrs_3_ zsytrs_aa_ zsytrs_aa_2stage_
names zsytrs_rook_ ztbcon_ ztbrfs_ ztbtrs_ ztfsm_ ztftri_ ztfttp_ ztfttr_ ztgevc_ ztgex2_ ztgexc_
names ztgsen_ ztgsja_ ztgsna_ ztgsy2_ ztgsyl_ ztpcon_ ztplqt2_ ztplqt_ ztpmlqt_ ztpmqrt_ ztpqrt2_
names ztpqrt_ ztprfb_ ztprfs_ ztptri_ ztptrs_ ztpttf_ ztpttr_ ztrcon_ ztrevc3_ ztrevc_ ztrexc_
names ztrrfs_ ztrsen_ ztrsna_ ztrsyl3_ ztrsyl_ ztrti2_ ztrtri_ ztrtrs_ ztrttf_ ztrttp_ ztzrqf_
names ztzrzf_ zunbdb1_ zunbdb2_ zunbdb3_ zunbdb4_ zunbdb5_ zunbdb6_ zunbdb_ zuncsd2by1_ zuncsd_
names zung2l_ zung2r_ zungbr_ zunghr_ zungl2_ zunglq_ zungql_ zungqr_ zungr2_ zungrq_ zungtr_
names zungtsqr_ zungtsqr_row_ zunhr_col_ zunm22_ zunm2l_ zunm2r_ zunmbr_ zunmhr_ zunml2_ zunmlq_
names zunmql_ zunmqr_ zunmr2_ zunmr3_ zunmrq_ zunmrz_ zunmtr_ zupgtr_ zupmtr_
