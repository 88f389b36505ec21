// A column-major matrix in someone else's memory, on the host or on a device.
#pragma once

#include <cstddef>

#include "core/range.hpp"
#include "core/scalar.hpp"

namespace semblas {

struct MatrixView {
  std::byte* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index ld = 1;  ///< In elements.
  Element element = Element::d;

  bool empty() const { return rows == 0 || cols == 0; }
  Index element_bytes() const { return bytes_of(element); }
  Index pitch_bytes() const { return ld * element_bytes(); }
  Index bytes() const { return rows * cols * element_bytes(); }
  Range all_rows() const { return {0, rows}; }
  Range all_cols() const { return {0, cols}; }
  std::byte* at(Index i, Index j) const { return data + (i + j * ld) * element_bytes(); }
  MatrixView block(Range i, Range j) const {
    return {at(i.begin, j.begin), i.size(), j.size(), ld, element};
  }
  /// The main diagonal of a square matrix, as a row.
  MatrixView diagonal() const { return {data, 1, cols, ld + 1, element}; }
  /// The imaginary parts of a complex row.
  MatrixView imaginary_parts() const {
    return {data + element_bytes() / 2, 1, cols, 2 * ld, real_of(element)};
  }
  /// From the first byte of a matrix that is not empty to its last, padding included.
  AddressRange span() const { return {address_of(data), address_of(at(rows, cols - 1))}; }

  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }
};

/// Views do not carry constness: the call that takes one says whether it writes.
template <Scalar T>
MatrixView view_of(const T* data, Index rows, Index cols, Index ld) {
  return {pointer_to(address_of(data)), rows, cols, ld, element_of<T>};
}

/// Sets of diagonals, numbered row minus column: the parts of a matrix that routines refer to.
namespace diagonals {
inline constexpr Index far = Index{1} << 60;
inline constexpr Range all{-far, far};
inline constexpr Range lower{0, far};
inline constexpr Range upper{-far, 1};
inline constexpr Range strictly_lower{1, far};
inline constexpr Range strictly_upper{-far, 0};
}  // namespace diagonals

}  // namespace semblas
