#pragma once

#include <cstddef>
#include <cstdint>

#include "io/file/input_file.hpp"
#include "io/text/text_decoder.hpp"
#include "types/bytes.hpp"

namespace weir {

/// How far the decoders of one regular file have come.
struct FileCursor {
  std::size_t chunk_bytes = 0;
  /// Set only if the chunks are its blocks.
  BlockChecksums* checksums = nullptr;
  /// Only `claim` touches it.
  std::uint64_t claimed = 0;
  // From the first chunk on, only `settle` touches these.
  std::uint64_t next_row = 0;
  std::uint64_t next_line = 0;
  std::uint64_t accounted = 0;
};

/// Decodes a regular file of UTF-8 by byte ranges. A chunk holds the rows that start in its range. It guesses that the
/// first line of the range starts a row, which is wrong only inside a quoted line break.
class RangeDecoder final : public TextDecoder {
 public:
  RangeDecoder(const InputPlan& input, TextFormat& format, OrderedValues& ordered, const InputFile& file,
               FileCursor& cursor)
      : TextDecoder(input, format, ordered), file_(file), file_size_(file.size_bytes().value_or(0)), cursor_(cursor) {}

  [[nodiscard]] Claim claim() override;
  void decode(RowBatch& batch) override;
  void settle(RowBatch& batch) override;

 private:
  void decode_from(std::uint64_t first_row, RowBatch& batch);
  void load_until(std::uint64_t offset);
  [[nodiscard]] std::uint64_t find_next_line(std::uint64_t offset) const;

  const InputFile& file_;
  std::uint64_t file_size_;
  FileCursor& cursor_;

  // Offsets in the file.
  std::uint64_t begin_ = 0;
  std::uint64_t end_ = 0;
  std::uint64_t text_begin_ = 0;
  std::uint64_t loaded_end_ = 0;
  std::uint64_t rows_begin_ = 0;
  std::uint64_t rows_end_ = 0;
  std::uint32_t lines_ = 0;
  Bytes text_;
};

}  // namespace weir
