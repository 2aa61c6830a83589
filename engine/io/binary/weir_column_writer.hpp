#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>
#include <weir/value.hpp>

#include "types/bytes.hpp"

namespace weir::binary {

/// Encodes one column of a block after another, each in the encoding that suits it. It keeps its buffers.
class ColumnWriter {
 public:
  void append(Bytes& out, Type type, std::span<const Value> values);

 private:
  void append_wide_numbers(Bytes& out, std::span<const Value> values);
  void append_strings(Bytes& out);
  [[nodiscard]] bool try_dictionary(Bytes& out);
  [[nodiscard]] bool try_numbered(Bytes& out);
  void append_texts(Bytes& out, std::span<const std::string_view> texts);

  // The values that are not null.
  std::vector<std::int64_t> numbers_;
  std::vector<std::string_view> texts_;

  std::vector<std::int64_t> sizes_;
  std::vector<std::string_view> entries_;
  /// Open addressing: a place in `entries_` plus 1, or 0.
  std::vector<std::uint32_t> slots_;
};

}  // namespace weir::binary
