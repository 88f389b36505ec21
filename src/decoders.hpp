// For each family of routines in table.h, the function that reads and completes a call.
#pragma once

namespace semblas::exports {

class Entry;

namespace decode {

using Decoder = void*(Entry&);

Decoder forwarded;
Decoder syev, syevd, syevr, syevx, sygv, sygvd, sygvx, gesvd, gesdd;
Decoder gemm, gemmt, symm, hemm, syrk, herk, syr2k, her2k, trmm, trsm;
Decoder gemv, symv, hemv, trmv, trsv, geru, gerc, syr, her, syr2, her2;
Decoder getrf, getrs, gesv, getri, potrf, potrs, posv, potri, trtrs, trtri;
Decoder mixed_gesv, mixed_posv;
Decoder geqrf, ormqr, orgqr, gels;

}  // namespace decode
}  // namespace semblas::exports
