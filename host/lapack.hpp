// Calls the host's LAPACK, whatever the width of its integers.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <tuple>

#include "host/library.hpp"

namespace semblas::host {

/// One routine in one precision. Finding it asks the loader, so do that before taking any lock.
class LapackRoutine {
 public:
  /// `stem` is the name without its letter, as "getrf".
  LapackRoutine(const Library& library, Element element, std::string_view stem);

  bool exists() const { return address_ != nullptr; }

  /// Runs it as semblas's own call and gives INFO, which is its last argument and is not passed.
  /// An Index or a char stands for itself, a MatrixView for a pointer and a leading dimension, and
  /// a pointer for an array.
  template <class... Args>
  Index operator()(const Args&... args) const {
    Index info = 0;
    library_->as_own_call([&] {
      std::apply(
          [&](auto... words) {
            reinterpret_cast<void (*)(decltype(words)...)>(address_)(words...);
          },
          std::tuple_cat(words_of(args)..., std::tuple(&info), length_of(args)...));
    });
    return static_cast<std::int32_t>(info);
  }

  /// The routine has filled this array with its own integers. Makes them 64-bit ones.
  void widen(std::span<Index> integers) const;

 private:
  // On a little-endian machine, a pointer to a small 64-bit integer serves as one to a 32-bit one.
  static std::tuple<const void*> words_of(const Index& size) { return &size; }
  static std::tuple<const void*> words_of(const char& letter) { return &letter; }
  static std::tuple<const void*> words_of(const void* array) { return array; }
  static std::tuple<const void*, const void*> words_of(const MatrixView& a) {
    return {a.data, &a.ld};
  }
  static std::tuple<std::size_t> length_of(const char& /*letter*/) { return 1; }
  static std::tuple<> length_of(const auto& /*other*/) { return {}; }

  const Library* library_;
  void* address_;
};

constexpr char letter_of(Op op) { return op == Op::none ? 'N' : op == Op::transpose ? 'T' : 'C'; }
constexpr char letter_of(Uplo uplo) { return uplo == Uplo::lower ? 'L' : 'U'; }

}  // namespace semblas::host
