#include "io/binary/weir_sink.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>
#include <weir/error.hpp>

#include "io/binary/weir_column_writer.hpp"
#include "io/binary/weir_layout.hpp"

namespace weir {
namespace {

class WeirSink final : public Sink {
 public:
  WeirSink(std::unique_ptr<OutputFile> file, std::span<const Field> columns)
      : file_(std::move(file)),
        columns_(columns),
        block_rows_(std::min(most_rows, most_cells / columns.size())),
        rows_written_(file_->resumed_rows()) {
    if (file_->is_continued()) return;
    payload_.append(binary::magic);
    // The oldest version that has these types, so that older releases read all the files that they can.
    const auto is_fine = [](const Field& column) { return column.type.scale > binary::max_digits; };
    payload_.append_plain(std::ranges::any_of(columns, is_fine) ? binary::version : std::uint32_t{1});
    file_->write(payload_.view());
    payload_.clear();
    binary::append_schema(payload_, columns);
    write_frame(0);
  }

  [[nodiscard]] const RowEncoder& encoder() const override { return encoder_; }

  void write(std::string_view bytes, std::size_t rows) override {
    for (const char* row = bytes.data(); rows > 0; --rows) {
      const std::string_view cells = leading_cells(row, columns_.size());
      row += cells.size();
      held_.append(cells);
      if (++held_rows_ == block_rows_ || held_.size() >= block_bytes) write_block();
    }
  }

  void flush() override {
    write_block();
    file_->flush();
  }

  [[nodiscard]] std::string mark() override {
    write_block();
    return file_->mark(rows_written_);
  }

  void sync() override { file_->sync(); }
  [[nodiscard]] Placement* placement() noexcept override { return file_.get(); }

  void note_unfinished() noexcept override { is_finished_ = false; }

  void close() override {
    write_block();
    write_head(binary::end_marker(rows_written_, is_finished_));
    file_->close();
  }

 private:
  // A block is what a reading worker takes at a time, so its values should fit that worker's cache.
  static constexpr std::size_t most_rows = 4096;
  static constexpr std::size_t most_cells = std::size_t{1} << 17U;
  static constexpr std::size_t block_bytes = std::size_t{512} * 1024;

  void write_block() {
    const std::size_t rows = std::exchange(held_rows_, 0);
    if (rows == 0) return;
    values_.resize(std::max(values_.size(), rows * columns_.size()));
    const char* cell = held_.data();
    for (std::size_t row = 0; row < rows; ++row) {
      for (std::size_t i = 0; i < columns_.size(); ++i, cell = skip_cell(cell)) {
        values_[(i * rows) + row] = read_cell(cell, columns_[i].type);
      }
    }
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      writer_.append(payload_, columns_[i].type.type, {&values_[i * rows], rows});
    }
    held_.clear();
    write_frame(rows);
  }

  /// Takes the payload, and leaves it empty.
  void write_frame(std::size_t rows) {
    const std::string_view payload = payload_.view();
    payload_.clear();
    if (payload.size() > binary::max_payload_bytes) {
      throw Error(ErrorKind::data, file_->place() + ": a row does not fit a .weir block of 64 MiB. Write CSV instead.");
    }
    write_head(binary::head_for(payload, rows, rows_written_));
    file_->write(payload);
    rows_written_ += rows;
  }

  void write_head(const binary::FrameHead& head) {
    const auto bytes = std::bit_cast<std::array<char, sizeof head>>(head);
    file_->write({bytes.data(), bytes.size()});
  }

  std::unique_ptr<OutputFile> file_;
  std::span<const Field> columns_;
  std::size_t block_rows_;
  RowEncoder encoder_;
  /// The packed rows of the next block.
  Bytes held_;
  std::size_t held_rows_ = 0;
  std::vector<Value> values_;
  binary::ColumnWriter writer_;
  Bytes payload_;
  std::uint64_t rows_written_;
  bool is_finished_ = true;
};

}  // namespace

std::unique_ptr<Sink> make_weir_sink(std::unique_ptr<OutputFile> file, std::span<const Field> columns) {
  return std::make_unique<WeirSink>(std::move(file), columns);
}

}  // namespace weir
