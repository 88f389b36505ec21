#include "tools/solve/reader.hpp"

#include <gtest/gtest.h>

#include <random>

#include "refine/multiprecision/limits.hpp"

namespace semblas::mp {
namespace {

/// The rows, as exact fractions; or the refusal.
std::string read(std::string text) try {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(
      fmemopen(text.data(), text.size(), "r"), std::fclose);
  const ExactMatrix matrix = read_matrix_market(file.get(), "A", [](const char*, double) {});
  if (matrix.rows() * matrix.cols() > 100) return "large";
  std::string rows;
  for (Index i = 0; i < matrix.rows(); ++i) {
    for (Index k = 0; k < matrix.cols() * matrix.parts(); ++k) {
      const Exact entry = matrix(i, k / matrix.parts(), k % matrix.parts());
      mpq_class value = entry.word;
      if (entry.is_long) Dyadic{matrix.limbs(entry), entry.word < 0}.get(value.get_num(), 0);
      for (const auto& [base, count] : {std::pair<int, int>{2, entry.twos}, {5, +entry.fives}}) {
        mpq_class power;
        mpz_ui_pow_ui(power.get_num_mpz_t(), base, std::abs(count));
        value = count < 0 ? mpq_class(value / power) : mpq_class(value * power);
      }
      rows += (k > 0 ? " " : i > 0 ? "; " : "") + value.get_str();
    }
  }
  return rows;
} catch (const Refusal& refusal) {
  return refusal.what();
}

std::string file(const std::string& rest) { return "%%MatrixMarket matrix " + rest; }
std::string number(const std::string& word) { return file("array real general\n1 1\n" + word); }

const std::vector<std::pair<std::string, std::string>> good_files = {
    {number("0.1"), "1/10"},
    {number("+.5E+1"), "5"},
    {number("-2.D-2"), "-1/50"},
    {number("0.25+002"), "25"},
    {number("-0e999999999999999999999"), "0"},
    {number("0.1000000000000000055511151231257827021181583404541015625"),
     "3602879701896397/36028797018963968"},
    {number("-12345678901234567890123.1"), "-123456789012345678901231/10"},
    {file("array integer general\n2 2\n1\n2\n3\n4e1\n"), "1 3; 2 40"},
    {"\xEF\xBB\xBF%%matrixmarket MATRIX Array Real Symmetric\r\n%c\r\n\r\n 2\t2 \r\n1\r\n% d\r\n2 "
     "% e\r\n3\r\n\r\n",
     "1 2; 2 3"},
    {file("array real skew-symmetric\r3 3\r1\r2\r3\r"), "0 -1 -2; 1 0 -3; 2 3 0"},
    {file("array complex hermitian\n2 2\n1 0\n2 3\n4 0"), "1 0 2 -3; 2 3 4 0"},
    {file("coordinate complex symmetric\n2 2 1\n1 2 5 6\n"), "0 0 5 6; 5 6 0 0"},
    {file("array real general (from a page)\n1\xC2\xA0"
          "1\n7"),
     "7"},
    {file("coordinate unsigned-integer general\n1 2 1\n1.000e+00 2.000e+00 3.000e+00\n"), "0 3"},
    {file("coordinate pattern general\n2 3 2\n2 3\n1 1\n"), "1 0 0; 0 0 1"}};

TEST(Reader, ReadsExactlyWhatIsWritten) {
  for (const auto& [text, rows] : good_files) EXPECT_EQ(read(text), rows) << text;
}

TEST(Reader, NamesTheLineAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> bad_files = {
      {"1 2\n3 4\n", "line 1: found '1' where"},
      {"\x1F\x8B\x08", "line 1: the file is compressed"},
      {file("array quaternion general\n"), "line 1: 'quaternion' is not one of"},
      {file("array real general\n40000 40000\n"),
       "line 2: a matrix of 40000 by 40000 is past the limit"},
      {file("array real general\n0 0\n"), "line 2: a matrix of 0 by 0 is empty"},
      {file("array real symmetric\n2 3\n"), "line 2: a matrix with a symmetry must be square"},
      {file("array real general\r\n2 2\r\n1 2\r\n3 4\r\n"), "line 3: expected one entry a line"},
      {file("array real general\n2 1\n1\n"), "line 3: the file ends after 1 of 2"},
      {file("array integer general\n1 1\n1.5"), "line 3: '1.5' is not an integer"},
      {file("array complex hermitian\n1 1\n1 1"), "line 3: the diagonal of a Hermitian"},
      {file("coordinate real general\n2 2 1\n0 1 1"), "line 3: entry (0, 1) is outside"},
      {file("coordinate real general\n2 2 2\n1 1 1\n1 1 2"), "line 4: entry (1, 1) is given twice"},
      {file("coordinate real symmetric\n2 2 2\n2 1 1\n1 2 2"),
       "line 4: entry (1, 2) is given in both"},
      {file("coordinate real general\n2 2 1\n1.5 1 1"), "line 3: '1.5' is not a size or an index"},
      {number("1\n2"), "line 4: more than the 1 entries"},
      {number("1,5"), "line 3: '1,5' is not a number: write decimals with a point"},
      {number("-Inf"), "line 3: '-Inf' is not finite"},
      {number("1-2"), "line 3: '1-2' is not a number"},
      {number("\x1B[2J"), "line 3: '?[2J' is not a number"},
      {number("1e10001"), "line 3: '1e10001' is past the limits"},
      {number("1e-99999999999999999999"), "is past the limits"},
      {number("0." + std::string(limits::digits + 1, '3')), "is past the limit of 100000 digits"}};
  for (const auto& [text, cause] : bad_files) {
    EXPECT_NE(read(text).find(cause), std::string::npos) << read(text);
  }
}

// With --gtest_shuffle --gtest_repeat=N, each round has another seed.
TEST(Reader, ReadsOrRefusesDamagedFiles) {
  std::minstd_rand random(GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed()
                                                  : 1);
  const std::string_view alphabet = "0123456789+-.eD% \t\n\r";
  for (int round = 0; round < 5000; ++round) {
    std::string text = good_files[random() % good_files.size()].first;
    for (auto edits = 1 + random() % 3; edits > 0; --edits) {
      const std::size_t place = text.size() - 1 - random() % (random() % 4 == 0 ? text.size() : 16);
      const char c =
          random() % 8 == 0 ? static_cast<char>(random()) : alphabet[random() % alphabet.size()];
      const auto removed = random() % 2;
      text.replace(place, removed, random() % 3, c);
    }
    const std::string result = read(text);
    EXPECT_TRUE(result.starts_with("A, line ") || result == "large" ||
                result.find_first_not_of("0123456789-/; ") == std::string::npos)
        << result;
  }
}

}  // namespace
}  // namespace semblas::mp
