#include "tools/solve/decimal.hpp"

#include <strings.h>

#include "refine/multiprecision/limits.hpp"

namespace semblas::mp {
namespace {

[[noreturn]] void reject(std::string_view word) {
  if (word.find(',') != std::string_view::npos) {
    throw std::invalid_argument(
        "is not a number: write decimals with a point, and separate numbers by spaces");
  }
  if (std::any_of(word.begin(), word.end(), [](char c) { return c < ' ' || c > '~'; })) {
    throw std::invalid_argument("is not a number: it holds characters that are not plain ASCII");
  }
  const std::string letters(word.substr(std::min(word.find_first_not_of("+-"), word.size()), 3));
  const bool is_special =
      strcasecmp(letters.c_str(), "nan") == 0 || strcasecmp(letters.c_str(), "inf") == 0;
  throw std::invalid_argument(is_special ? "is not finite" : "is not a number");
}

bool take(std::string_view& text, char wanted) {
  if (!text.starts_with(wanted)) return false;
  text.remove_prefix(1);
  return true;
}

/// Says whether it was a minus.
bool take_sign(std::string_view& text) { return !take(text, '+') && take(text, '-'); }

std::string_view take_digits(std::string_view& text) {
  std::size_t count = 0;
  while (count < text.size() && text[count] >= '0' && text[count] <= '9') ++count;
  const std::string_view digits = text.substr(0, count);
  text.remove_prefix(count);
  return digits;
}

/// Of all that follows the significand of `word`.
Index exponent_of(std::string_view rest, bool has_point, std::string_view word) {
  if (rest.empty()) return 0;
  const bool has_letter = std::string_view("eEdDqQ").find(rest.front()) != std::string_view::npos;
  // Fortran drops the letter to make room for a third digit: 0.1-100.
  if (!has_letter && !(has_point && rest.size() == 4)) reject(word);
  if (has_letter) rest.remove_prefix(1);
  const bool is_negative = take_sign(rest);
  const std::string_view digits = take_digits(rest);
  if (digits.empty() || !rest.empty()) reject(word);
  Index exponent = 0;
  for (const char digit : digits)
    exponent = std::min(10 * exponent + (digit - '0'), Index{1} << 40);
  return is_negative ? -exponent : exponent;
}

}  // namespace

Exact DecimalParser::parse(std::string_view word, ExactMatrix& owner) {
  std::string_view rest = word;
  const bool is_negative = take_sign(rest);
  const std::string_view whole = take_digits(rest);
  const bool has_point = take(rest, '.');
  const std::string_view fraction = take_digits(rest);
  if (whole.empty() && fraction.empty()) reject(word);
  Index exponent = exponent_of(rest, has_point, word) - std::ssize(fraction);

  digits_.assign(whole).append(fraction);
  const std::size_t first = digits_.find_first_not_of('0');
  if (first == std::string::npos) return {};
  for (; digits_.back() == '0'; ++exponent) digits_.pop_back();
  const auto count = static_cast<Index>(digits_.size() - first);
  if (count > limits::digits) {
    throw std::invalid_argument("is past the limit of " + std::to_string(limits::digits) +
                                " digits");
  }
  if (std::abs(exponent + count - 1) > limits::decimal_exponent) {
    const std::string limit = std::to_string(limits::decimal_exponent);
    throw std::invalid_argument("is past the limits of 1e-" + limit + " and 1e+" + limit);
  }

  if (count <= 18) {
    std::int64_t significand = 0;
    for (const char digit : digits_) significand = 10 * significand + (digit - '0');
    return ExactMatrix::make(is_negative ? -significand : significand, exponent, exponent);
  }
  mpz_set_str(significand_.get_mpz_t(), &digits_[first], 10);
  if (is_negative) significand_ = -significand_;
  return owner.make(significand_.get_mpz_t(), exponent, exponent);
}

}  // namespace semblas::mp
