// A host matrix of random numbers, at an address that no other has had.
#pragma once

#include "bench/engine.hpp"

namespace semblas::bench {

/// Where an engine's matrices come from.
struct Bench {
  Engine& engine;
  bool pins = false;
  bool has_huge_pages = false;
};

class Matrix {
 public:
  /// Entries are below 1 / sqrt(rows) in size, except on the diagonal if `diagonal` is not 0.
  Matrix(const Bench& bench, Index rows, Index cols, Element element, double diagonal = 0);
  ~Matrix();
  Matrix(const Matrix&) = delete;
  Matrix& operator=(const Matrix&) = delete;

  const MatrixView& view() const { return view_; }

  /// The memory that all living matrices occupy.
  static Index bytes_in_use();

 private:
  Bench bench_;
  MatrixView view_;
};

}  // namespace semblas::bench
