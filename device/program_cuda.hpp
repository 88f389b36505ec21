// What the program's own use of CUDA rules out.
#pragma once

namespace semblas::device {

/// Whether the program has a context on a GPU that reaches ordinary memory through Linux's HMM. The
/// driver kills a kernel that touches a mapping with a userfaultfd, so none may be protected. Ask
/// before open_driver, which makes contexts too. It neither loads nor starts CUDA.
bool program_may_use_hmm();

}  // namespace semblas::device
