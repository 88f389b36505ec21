// The eigenvalue and singular value drivers' arguments, with the least workspaces that LAPACK
// documents for them.
#include <algorithm>
#include <cstring>

#include "lapack/eigen.hpp"
#include "lapack/svd.hpp"
#include "src/decoders.hpp"
#include "src/lapack_entry.hpp"

namespace semblas::exports::decode {
namespace {

using lapack::HostMethod;

/// The last letter of an eigenvalue driver's name.
enum class Variant : std::uint8_t { plain, d, r, x };

void store(const MatrixView& spectrum, Range places, std::byte* values) {
  if (places.empty()) return;
  std::memcpy(values, spectrum.at(places.begin, 0), places.size() * spectrum.element_bytes());
}

/// A pointer and a leading dimension, for a matrix that may not be wanted.
MatrixView optional_matrix(Entry& entry, bool is_wanted, Index rows, Index cols) {
  return is_wanted ? entry.matrix(rows, cols) : entry.matrix(0, 0);
}

/// VL, VU, IL and IU, of which only those that RANGE names need exist.
lapack::Selection selection(LapackEntry& lapack, Entry& entry, char range, Index n) {
  const MatrixView above{entry.pointer()};
  const MatrixView up_to{entry.pointer()};
  const IntegerArray first = lapack.integers();
  const IntegerArray last = lapack.integers();
  lapack::Selection chosen{.places = {0, n}, .is_by_value = range == 'V'};
  if (range == 'I') {
    chosen.places = {first.get() - 1, last.get()};
    entry.require(n == 0 || (!chosen.places.empty() && Range{0, n}.contains(chosen.places)));
  } else if (range == 'V') {
    const bool is_float = is_single(entry.routine().element);
    chosen.above = is_float ? *above.as<float>() : *above.as<double>();
    chosen.up_to = is_float ? *up_to.as<float>() : *up_to.as<double>();
    entry.require(n == 0 || chosen.above < chosen.up_to);
  }
  return chosen;
}

/// From WORK up to IFAIL or INFO.
void eigen_workspaces(LapackEntry& lapack, Entry& entry, Variant variant, Index n,
                      bool wants_vectors) {
  const bool is_real = !is_complex(entry.routine().element);
  const Index squares = wants_vectors ? n * n : 0;
  switch (variant) {
    case Variant::d:
      if (is_real) {
        lapack.workspace(1 + (wants_vectors ? 6 : 2) * n + 2 * squares);
      } else {
        lapack.workspace(wants_vectors ? 2 * n + squares : n + 1);
        lapack.further_workspace(wants_vectors ? 1 + 5 * n + 2 * squares : n);
      }
      return lapack.further_workspace(wants_vectors ? 3 + 5 * n : 1);
    case Variant::r:
      lapack.workspace((is_real ? 26 : 2) * n);
      if (!is_real) lapack.further_workspace(24 * n);
      return lapack.further_workspace(10 * n);
    case Variant::x:
      lapack.workspace((is_real ? 8 : 2) * n);
      entry.pointer();  // One of RWORK and IWORK, which have no lengths.
      break;
    case Variant::plain:
      lapack.workspace((is_real ? 3 : 2) * n - 1);
      break;
  }
  if (!is_real) entry.pointer();
}

/// A size whose square cannot overflow. The host gets calls with a larger one, as if invalid.
Index order(Entry& entry) {
  const Index n = entry.size();
  entry.require(n <= Index{1} << 30);
  return entry.is_valid() ? n : 0;
}

void* eigen(Entry& entry, Variant variant, bool is_generalized) {
  LapackEntry lapack(entry);
  const bool selects = variant == Variant::r || variant == Variant::x;
  lapack::EigenProblem problem;
  if (is_generalized) {
    const Index type = entry.integer();
    entry.require(1 <= type && type <= 3);
    problem.pencil = static_cast<lapack::Pencil>(std::clamp<Index>(type, 1, 3));
  }
  const bool wants_vectors = entry.letter("NV") == 'V';
  const char range = selects ? entry.letter("AVI") : 'A';
  problem.uplo = entry.uplo();
  const Index n = order(entry);
  problem.a = entry.matrix(n, n);
  if (is_generalized) problem.b = entry.matrix(n, n);
  problem.selection = {.places = {0, n}};
  IntegerArray count;
  if (selects) {
    problem.selection = selection(lapack, entry, range, n);
    entry.pointer();  // ABSTOL: the values are always as accurate as they can be.
    count = lapack.integers();
  }
  std::byte* const values = entry.pointer();
  const Index most = problem.selection.places.size();
  if (selects) {
    problem.z = optional_matrix(entry, wants_vectors, n, most);
    if (!wants_vectors) problem.z = {};
  } else if (wants_vectors) {
    problem.z = problem.a;
  }
  IntegerArray details;  // ISUPPZ or IFAIL.
  if (variant == Variant::r) details = lapack.integers();
  eigen_workspaces(lapack, entry, variant, n, wants_vectors);
  if (variant == Variant::x) details = lapack.integers();
  lapack.info();

  const bool is_complete = range != 'V' && most == n;
  const bool iterates = variant == Variant::plain || (variant == Variant::x && is_complete);
  problem.host_method = iterates  ? HostMethod::qr_iteration
                        : selects ? HostMethod::one_by_one
                                  : HostMethod::divide_and_conquer;
  const lapack::EigenCall call(problem, entry.library());
  const auto store_results = [&] {
    const Range found = call.found();
    store(call.spectrum(), found, values);
    if (!selects) return;
    count.set(found.size());
    for (Index i = 0; wants_vectors && i < found.size(); ++i) {
      if (variant == Variant::x) {
        details.set(0, i);  // It has not failed.
      } else if (is_complete) {
        details.set(1, 2 * i);  // It may be nonzero from row 1 to row n.
        details.set(n, 2 * i + 1);
      }
    }
  };
  return lapack.serve({.call = call,
                       .is_trivial = n <= 1,
                       .volume = static_cast<double>(n * n) * static_cast<double>(n),
                       .input = {problem.a, sched::Access::read, problem.triangle()},
                       .store_results = store_results});
}

/// From M to LDVT. The jobs are gesvd's, except that gesdd's O may give either factor.
lapack::SvdProblem svd_problem(Entry& entry, char job_u, char job_vt, std::byte*& values) {
  const Index m = order(entry);
  const Index n = order(entry);
  const Index k = std::min(m, n);
  if (job_u == 'O' && job_vt == 'O') (m >= n ? job_vt : job_u) = 'S';
  lapack::SvdProblem problem{.a = entry.matrix(m, n)};
  values = entry.pointer();
  problem.u = optional_matrix(entry, job_u == 'A' || job_u == 'S', m, job_u == 'A' ? m : k);
  problem.vt = optional_matrix(entry, job_vt == 'A' || job_vt == 'S', job_vt == 'A' ? n : k, n);
  if (job_u == 'O') problem.u = problem.a.block({0, m}, {0, k});
  if (job_vt == 'O') problem.vt = problem.a.block({0, k}, {0, n});
  return problem;
}

void* serve_svd(LapackEntry& lapack, Entry& entry, const lapack::SvdProblem& problem,
                std::byte* values) {
  lapack.info();
  const MatrixView& a = problem.a;
  const lapack::SvdCall call(problem, entry.library());
  const auto store_results = [&] { store(call.spectrum(), call.spectrum().all_rows(), values); };
  const Index depth = std::max({std::min(a.rows, a.cols), problem.u.cols, problem.vt.rows});
  return lapack.serve({.call = call,
                       .is_trivial = a.empty(),
                       .volume = static_cast<double>(a.rows * a.cols) * static_cast<double>(depth),
                       .input = {a},
                       .store_results = store_results});
}

}  // namespace

void* syev(Entry& entry) { return eigen(entry, Variant::plain, false); }
void* syevd(Entry& entry) { return eigen(entry, Variant::d, false); }
void* syevr(Entry& entry) { return eigen(entry, Variant::r, false); }
void* syevx(Entry& entry) { return eigen(entry, Variant::x, false); }
void* sygv(Entry& entry) { return eigen(entry, Variant::plain, true); }
void* sygvd(Entry& entry) { return eigen(entry, Variant::d, true); }
void* sygvx(Entry& entry) { return eigen(entry, Variant::x, true); }

void* gesvd(Entry& entry) {
  LapackEntry lapack(entry);
  const char job_u = entry.letter("ASON");
  const char job_vt = entry.letter(job_u == 'O' ? "ASN" : "ASON");
  std::byte* values = nullptr;
  lapack::SvdProblem problem = svd_problem(entry, job_u, job_vt, values);
  problem.host_method = HostMethod::qr_iteration;
  const auto [k, most] = std::minmax(problem.a.rows, problem.a.cols);
  if (is_complex(problem.a.element)) {
    lapack.workspace(2 * k + most);
    entry.pointer();  // RWORK
  } else {
    lapack.workspace(std::max(3 * k + most, 5 * k));
  }
  return serve_svd(lapack, entry, problem, values);
}

void* gesdd(Entry& entry) {
  LapackEntry lapack(entry);
  const char job = entry.letter("ASON");
  std::byte* values = nullptr;
  const lapack::SvdProblem problem = svd_problem(entry, job, job, values);
  const auto [k, most] = std::minmax(problem.a.rows, problem.a.cols);
  const Index squares = job == 'N' ? 0 : k * k;
  if (is_complex(problem.a.element)) {
    lapack.workspace((job == 'O' ? 2 : 1) * squares + 2 * k + (job == 'S' ? k : most));
    entry.pointer();  // RWORK
  } else if (job == 'N' || job == 'O') {
    lapack.workspace(3 * k + std::max(most, job == 'N' ? 7 * k : 5 * squares + 4 * k));
  } else {
    lapack.workspace(4 * squares + 6 * k + (job == 'S' ? k : most));
  }
  entry.pointer();  // IWORK
  return serve_svd(lapack, entry, problem, values);
}

}  // namespace semblas::exports::decode
