#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/kafka/chunk_queue.hpp"
#include "connectors/kafka/message_format.hpp"
#include "connectors/kafka/message_key.hpp"
#include "io/json/json_parser.hpp"
#include "io/text/batch_filler.hpp"
#include "io/text/encoding.hpp"

namespace weir::kafka {

/// Reads the fields that a chunk's keys hold. It spells each key as a line of JSON, and has the file parser read
/// those. Owned by one decoder.
class KeyParser {
 public:
  /// One reads either the keys of rows or, if `erases`, those of tombstones.
  KeyParser(const MessageFormat& format, bool erases);

  /// Replaces the batch's content. Its lines count the chunk's messages.
  void parse(const MessageChunk& chunk, RowBatch& batch);
  /// Of one of those messages: its partition does not follow from the key's fields.
  [[nodiscard]] bool is_stray(std::size_t message) const { return is_stray_[message]; }

  // As in `RowParser`.
  [[nodiscard]] std::string_view spelling(std::size_t row, std::size_t field);
  void whole_row(std::size_t row, std::span<Value> values);
  [[nodiscard]] std::string text_of(std::size_t row);

 private:
  // Each appends members to `text_`, and returns why the key is bad if it is.
  [[nodiscard]] std::string add_key(std::string_view key);
  [[nodiscard]] std::string add_members();
  [[nodiscard]] std::string add_cells(std::string_view cells);
  void add_name(std::size_t field);

  const MessageFormat& format_;
  bool erases_;
  const InputPlan& input_;
  BatchFiller filler_;
  JsonParser parser_;
  MessageKey key_;
  std::optional<Transcoder> transcoder_;
  Bytes text_;
  std::vector<bool> is_stray_;
  // For one key at a time.
  Bytes raw_;
  Bytes converted_;
  std::vector<std::uint32_t> cell_ends_;
};

}  // namespace weir::kafka
