#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/kafka/message_format.hpp"
#include "connectors/kafka/parcel_queue.hpp"
#include "formats/batch_filler.hpp"
#include "formats/encoding.hpp"

namespace weir::kafka {

/// Lays a parcel's messages out as lines, none of which can reach into the next, and has the file parsers read those.
/// Owned by one decoder.
class ParcelParser {
 public:
  /// One reads either rows or, if `erases`, the keys of tombstones.
  ParcelParser(const MessageFormat& format, bool erases);

  /// Replaces the batch's content.
  void parse(const Parcel& parcel, RowBatch& batch);
  // As in `RowOrigin`.
  void whole_row(std::size_t row, std::span<Value> values);
  [[nodiscard]] std::string text_of(std::size_t row);

 private:
  /// As UTF-8, without a byte-order mark or line ends behind it.
  [[nodiscard]] std::string_view cleaned(std::string_view message);
  // Each appends a message to `text_`, and returns why it is bad if it is.
  [[nodiscard]] std::string_view add_text(std::string_view message);
  [[nodiscard]] std::string_view add_json(std::string_view message);
  [[nodiscard]] std::string_view add_csv(std::string_view message);
  [[nodiscard]] std::string_view add_key(std::string_view key);
  void add_message(std::string_view message);
  void number_by_offset(const Parcel& parcel, RowBatch& batch) const;

  const MessageFormat& format_;
  bool erases_;
  BatchFiller filler_;
  std::unique_ptr<RowParser> parser_;
  std::optional<Transcoder> transcoder_;
  Bytes text_;
  /// The line of `text_` on which each message starts, and then their number.
  std::vector<std::uint32_t> lines_;
  std::uint32_t further_lines_ = 0;
  // For one message at a time.
  Bytes raw_;
  Bytes converted_;
  std::vector<std::uint32_t> cell_ends_;
};

}  // namespace weir::kafka
