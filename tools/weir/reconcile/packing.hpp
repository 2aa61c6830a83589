#pragma once

#include <cstddef>
#include <forward_list>
#include <string>
#include <string_view>
#include <utility>
#include <weir/value.hpp>

// Values as bytes that sort as the values do, nulls first. A run of them sorts by the first, then by the next.

namespace weir::reconcile {

/// A float's -0 becomes 0.
void pack(std::string& record, const Value& value);
/// How many bytes the first `values` values of a record take.
[[nodiscard]] std::size_t packed_size(std::string_view record, std::size_t values);

/// Takes values from packed bytes, in order. What they point to lasts as long as it does.
class Unpacker {
 public:
  explicit Unpacker(std::string bytes) noexcept : bytes_(std::move(bytes)) {}
  Unpacker(const Unpacker&) = delete;
  Unpacker& operator=(const Unpacker&) = delete;
  ~Unpacker() = default;

  [[nodiscard]] bool is_done() const noexcept { return at_ == bytes_.size(); }
  [[nodiscard]] Value take(FieldType type);

 private:
  std::string_view take_text();

  std::string bytes_;
  std::size_t at_ = 0;
  std::forward_list<WideDecimal> wides_;
};

}  // namespace weir::reconcile
