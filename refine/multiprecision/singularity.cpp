#include "refine/multiprecision/singularity.hpp"

#include <numeric>
#include <random>
#include <set>

namespace semblas::mp {
namespace {

__extension__ using Wide = unsigned __int128;

/// Primes lie between 2^55 and 2^56, so that a dot product fits 128 bits unreduced.
constexpr Index prime_bits = 55;
static_assert(2 * (prime_bits + 1) + ceil_lg(limits::order) < 128);
/// In multiply-adds, roughly.
constexpr Index proof_budget = 1'000'000'000;

std::uint64_t random_prime(std::random_device& source) {
  constexpr std::uint64_t least = std::uint64_t{1} << prime_bits;
  std::uniform_int_distribution<std::uint64_t> draw(least, 2 * least - 1);
  for (;;) {
    // Below 2^64 GMP's test makes no mistake.
    const mpz_class candidate = draw(source) | 1;
    if (mpz_probab_prime_p(candidate.get_mpz_t(), 25) != 0) return candidate.get_ui();
  }
}

/// Left-looking elimination on the integers 2^fraction_bits Â, modulo `prime`.
bool has_full_rank(System& system, std::uint64_t prime, Progress progress) {
  const Index n = system.order();
  const auto times = [&](std::uint64_t x, std::uint64_t y) {
    return static_cast<std::uint64_t>(Wide{x} * y % prime);
  };
  std::vector<std::uint64_t> powers_of_two{1};
  for (Index k = 0; k < system.fraction_bits(); ++k) {
    powers_of_two.push_back(2 * powers_of_two.back() % prime);
  }
  const auto residue = [&](const Dyadic& entry) -> std::uint64_t {
    const mp_limb_t rest = mpn_mod_1(entry.limbs.data(), std::ssize(entry.limbs), prime);
    if (rest == 0) return 0;
    return times(entry.is_negative ? prime - rest : rest,
                 powers_of_two[entry.exponent + system.fraction_bits()]);
  };

  std::vector<Index> rows(n);
  std::iota(rows.begin(), rows.end(), 0);
  std::vector<std::vector<std::uint64_t>> lower(n);  // By rows.
  std::vector<std::uint64_t> column(n);
  for (Index j = 0; j < n; ++j) {
    progress("testing for singularity", static_cast<double>(j) / static_cast<double>(n));
    for (Index i = 0; i < n; ++i) {
      Wide sum = 0;
      for (std::size_t k = 0; k < lower[i].size(); ++k) sum += Wide{lower[i][k]} * column[k];
      column[i] =
          (residue(system.entry(rows[i], j)) + prime - static_cast<std::uint64_t>(sum % prime)) %
          prime;
    }
    Index pivot = j;
    while (pivot < n && column[pivot] == 0) ++pivot;
    if (pivot == n) return false;
    std::swap(rows[j], rows[pivot]);
    std::swap(lower[j], lower[pivot]);
    std::swap(column[j], column[pivot]);
    mpz_class inverse = column[j];
    mpz_invert(inverse.get_mpz_t(), inverse.get_mpz_t(), mpz_class(prime).get_mpz_t());
    for (Index i = j + 1; i < n; ++i) lower[i].push_back(times(column[i], inverse.get_ui()));
  }
  return true;
}

}  // namespace

void refuse_if_singular(System& system, Progress progress) {
  // A determinant that is divisible by more than Hadamard's bound is zero.
  const Index n = system.order();
  const Index bits = system.fraction_bits();
  const Index for_proof = n * (bits + ceil_div(ceil_lg(n), 2)) / prime_bits + 1;
  const Index work_per_prime = n * n * (n / 3 + 100 + bits / 8) + 20 * bits + 50'000;
  const bool can_prove = for_proof <= proof_budget / work_per_prime;

  // Otherwise: at most `for_proof` of the 9e14 primes in the range divide a nonzero determinant.
  std::random_device source;
  std::set<std::uint64_t> primes;
  while (std::ssize(primes) < (can_prove ? for_proof : 2)) {
    const std::uint64_t prime = random_prime(source);
    if (primes.insert(prime).second && has_full_rank(system, prime, progress)) return;
  }
  throw Refusal(Cause::singular,
                can_prove
                    ? "A is singular: its determinant is exactly zero"
                    : "A is singular: its determinant is zero modulo two random 56-bit primes");
}

}  // namespace semblas::mp
