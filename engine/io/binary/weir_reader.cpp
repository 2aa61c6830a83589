#include "io/binary/weir_reader.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "io/binary/weir_column_reader.hpp"
#include "io/binary/weir_converter.hpp"
#include "io/binary/weir_frames.hpp"
#include "io/mark.hpp"
#include "io/text/ordered_values.hpp"
#include "plan/input_rules.hpp"
#include "types/format.hpp"
#include "types/text.hpp"
#include "types/utf8.hpp"

namespace weir::binary {
namespace {

class WeirReader final : public Reader {
 public:
  WeirReader(const InputPlan& plan, const ReaderOptions& options)
      : input(plan), frames(plan.file.path), ordered(plan, frames.file().place()), log_(options.log) {
    const ValueParser texts = value_parser_of(plan, plan.file);
    const ValueParser numbers = value_parser_of(plan, {.epoch_unit = plan.file.epoch_unit});
    for (std::size_t field = 0; field < plan.fields.size(); ++field)
      converters.emplace_back(texts.of(field), numbers.of(field));
    if (!frames.file().is_live()) static_cast<void>(read_header());
  }

  [[nodiscard]] std::unique_ptr<Decoder> make_decoder() override;
  [[nodiscard]] bool is_live() const override { return frames.file().is_live(); }
  [[nodiscard]] std::string place() const override { return frames.file().place(); }
  [[nodiscard]] std::optional<std::uint64_t> size_bytes() const override { return frames.file().size_bytes(); }
  [[nodiscard]] std::optional<int> descriptor() const override {
    return is_live() ? std::optional(frames.file().descriptor()) : std::nullopt;
  }
  [[nodiscard]] std::string mark() const override { return is_live() ? "" : write_mark(settled_) + ordered.mark(); }
  void resume(std::string_view mark) override {
    settled_ = read_mark<FrameMark>(mark.substr(0, sizeof(FrameMark)));
    mark.remove_prefix(sizeof(FrameMark));
    ordered.resume(mark);
    frames.resume(settled_);
  }

  [[nodiscard]] bool read_header() {
    if (!frames.read_header()) return false;
    while (column_of.size() < input.fields.size()) column_of.push_back(find_column(column_of.size()));
    return true;
  }

  void settle(const Block& block) {
    settled_ = FrameMark::behind(block);
    if (!ends_unfinished(block.head)) return;
    // A file with no name is the copy that a command has made of a pipe.
    if (struct stat status{};
        is_live() || (::fstat(frames.file().descriptor(), &status) == 0 && status.st_nlink == 0)) {
      throw Error(ErrorKind::data,
                  fmt::format("{}: the run that wrote it failed or was stopped after {} rows. Run both "
                              "again. To read just those rows, save them and name the file.",
                              place(), block.head.rows_before));
    }
    log_(LogLevel::warning,
         fmt::format(
             "{}: the run that wrote it failed or was stopped, so it has only the first {} rows of that run's results.",
             place(), block.head.rows_before));
  }

  const InputPlan& input;
  FrameReader frames;
  /// By declared field.
  std::vector<Converter> converters;
  OrderedValues ordered;
  /// By declared field. Only one that is not used may have none.
  std::vector<std::optional<std::size_t>> column_of;
  /// A claim has met an error, which that chunk will throw in its turn.
  bool has_failed = false;

 private:
  [[nodiscard]] std::optional<std::size_t> find_column(std::size_t field) const {
    if (!is_in_row(input, field)) return std::nullopt;
    const std::string& name = input.fields[field].name;
    const std::span<const Field> schema = frames.schema();
    const auto is_alike = [&name](const Field& column) { return equal_in_any_case(column.name, name); };
    auto found = std::ranges::find(schema, name, &Field::name);
    if (found == schema.end() && std::ranges::count_if(schema, is_alike) == 1) {
      found = std::ranges::find_if(schema, is_alike);
    }
    if (found != schema.end()) return found - schema.begin();
    if (!input.used[field]) return std::nullopt;

    std::vector<std::string> names;
    for (const Field& column : schema) names.push_back(quoted_excerpt(column.name));
    throw Error(ErrorKind::data, fmt::format(R"({}: there is no column "{}". It has {}. Correct the fields of "{}".)",
                                             place(), name, fmt::join(names, ", "), input.name));
  }

  std::function<void(LogLevel, std::string_view)> log_;
  FrameMark settled_;
};

class WeirDecoder final : public Decoder {
 public:
  explicit WeirDecoder(WeirReader& reader) : reader_(reader) {
    for (const Field& field : reader.input.fields) {
      fields_.push_back(
          {reader.converters[fields_.size()].quick_reader(field.type, reader.input.own_unit(fields_.size()))});
    }
  }

  Claim claim() override {
    error_.reset();
    if (reader_.has_failed) return Claim::ended;
    try {
      return reader_.read_header() ? reader_.frames.next(block_) : Claim::nothing_yet;
    } catch (const Error& error) {
      error_ = error;
      reader_.has_failed = true;
      return Claim::chunk;
    }
  }

  void decode(RowBatch& batch) override {
    batch.clear(reader_.input.fields);
    batch.input_bytes = block_.input_bytes;
    if (error_ || block_.head.rows == 0) return;
    try {
      reader_.frames.load(block_);
      decode_block(batch);
    } catch (const Error& error) {
      error_ = error;
    }
  }

  void settle(RowBatch& batch) override {
    if (error_) throw Error(*error_);
    batch.first_line = block_.head.rows_before + 1;
    reader_.ordered.settle(batch,
                           [&](std::size_t row, std::size_t field) { return spelling(batch.lines[row], field); });
    reader_.settle(block_);
  }

  void whole_row(const RowBatch& batch, std::size_t row, std::span<Value> values) override {
    for (std::size_t i = 0; i < fields_.size(); ++i) {
      values[i] = is_parsed(reader_.input, i) ? batch.columns[i][row] : values_of(i)[batch.lines[row]];
    }
  }

  std::string text_of(const RowBatch& batch, std::size_t row) override { return text_at(batch.lines[row]); }

 private:
  struct FieldState {
    QuickReader quick;
    ColumnReader reader{};
    /// As `reader` gave it, unless that went into the batch.
    ColumnBuffer column{};
    Bytes converted_text{};
    /// Empty but for a block with odd values, or with a late or rejected row.
    std::vector<Value> values{};
    /// Read only when a time's spelling is asked for.
    ColumnBuffer stored{};
    bool has_stored = false;
  };

  void decode_block(RowBatch& batch) {
    const std::size_t rows = block_.head.rows;
    split_columns();
    misfits_.clear();
    for (std::size_t i = 0; i < fields_.size(); ++i) {
      fields_[i].values.clear();
      fields_[i].has_stored = false;
      if (is_parsed(reader_.input, i)) read_column(i, batch.columns[i]);
    }
    batch.lines.resize(std::max(batch.lines.size(), rows));
    std::iota(batch.lines.data(), batch.lines.data() + rows, 0U);
    batch.rows = rows;
    if (!misfits_.empty()) set_misfits_aside(batch);
  }

  void split_columns() try {
    Cursor cursor(block_.payload.view());
    columns_.resize(reader_.frames.schema().size());
    for (std::string_view& column : columns_) column = cursor.take_sized();
    cursor.expect_end();
  } catch (const Damage& damage) {
    throw reader_.frames.damaged(block_.offset, damage.what());
  }

  /// Into the field's `column`. Returns whether the values are as they are declared.
  bool read_stored(std::size_t field) try {
    const std::size_t column = reader_.column_of[field].value();
    const FieldType declared = reader_.input.fields[field].type;
    const FieldType stored = reader_.frames.schema()[column].type;
    const FieldType wish = reader_.converters[field].wish(declared, reader_.input.own_unit(field));
    const Content content =
        fields_[field].reader.read(columns_[column], stored, wish, block_.head.rows, fields_[field].column);
    return content == Content::wished ||
           (content == Content::stored && !reader_.converters[field].changes(stored, declared));
  } catch (const Damage& damage) {
    throw reader_.frames.damaged(block_.offset, damage.what());
  }

  void read_column(std::size_t field, ColumnBuffer& out) {
    FieldState& state = fields_[field];
    if (read_stored(field)) return std::swap(state.column, out);
    out.reserve(block_.head.rows);
    if (state.column.type().type == Type::string && out.type().type != Type::string && try_parse(state, out)) return;
    const std::span<const Value> values = values_of(field);
    for (std::size_t row = 0; row < values.size(); ++row) out.set(row, misfits_.contains(row) ? Value() : values[row]);
  }

  /// Reads stored texts as a CSV file's cells are read, unless one is odd.
  bool try_parse(FieldState& state, ColumnBuffer& out) {
    const std::size_t rows = block_.head.rows;
    cell_text_.clear();
    cell_bounds_.assign(1, ~0U);
    for (const Text& text : std::span(state.column.texts(), rows)) {
      const std::string_view cell = text.view();
      // A dictionary may repeat a text far more often than the block could hold it.
      if (cell.size() > max_scalar_chars) return false;
      char* const end = copy_bytes(cell_text_.room(cell.size() + 1), cell.data(), cell.size());
      cell_text_.commit(store(end, ','));
      cell_bounds_.push_back(static_cast<std::uint32_t>(cell_text_.size() - 1));
    }
    return state.quick.read({cell_text_.data(), cell_bounds_.data(), 1, rows}, out, 0).empty();
  }

  /// By row of the block, converted one at a time. A used field's misfits are listed.
  std::span<const Value> values_of(std::size_t field) {
    FieldState& state = fields_[field];
    if (!state.values.empty()) return state.values;
    state.values.resize(block_.head.rows);
    if (!reader_.column_of[field]) return state.values;
    const bool is_as_declared = read_stored(field);
    for (std::size_t row = 0; row < state.values.size(); ++row) state.values[row] = state.column[row];
    if (is_as_declared) return state.values;
    Misfits unchecked;
    reader_.converters[field].convert(state.values, reader_.input.fields[field], reader_.input.own_unit(field),
                                      state.converted_text, reader_.input.used[field] ? misfits_ : unchecked);
    return state.values;
  }

  /// Of a timestamp. One that is stored as such has its unit with it.
  std::string_view spelling(std::size_t in_block, std::size_t field) {
    const std::size_t column = reader_.column_of[field].value();
    const FieldType type = reader_.frames.schema()[column].type;
    if (type.type == Type::timestamp) return {};
    FieldState& state = fields_[field];
    if (!std::exchange(state.has_stored, true)) {
      static_cast<void>(state.reader.read(columns_[column], type, {}, block_.head.rows, state.stored));
    }
    spelling_ = state.stored[in_block].to_string();
    return spelling_;
  }

  /// The declared fields between commas.
  std::string text_at(std::size_t in_block) {
    std::vector<std::string> cells;
    for (std::size_t i = 0; i < reader_.input.given_fields(); ++i) {
      cells.push_back(values_of(i)[in_block].to_string());
    }
    return fmt::format("{}", fmt::join(cells, ","));
  }

  void set_misfits_aside(RowBatch& batch) {
    std::size_t kept = 0;
    for (std::uint32_t row = 0; row < batch.rows; ++row) {
      if (const auto misfit = misfits_.find(row); misfit != misfits_.end()) {
        batch.bad_rows.push_back({kept, row, std::move(misfit->second), text_at(row)});
        continue;
      }
      for (std::size_t i = 0; i < fields_.size(); ++i) {
        if (is_parsed(reader_.input, i)) batch.columns[i].copy(kept, batch.columns[i].view(), row);
      }
      batch.lines[kept++] = row;
    }
    batch.rows = kept;
  }

  WeirReader& reader_;
  Block block_;
  std::optional<Error> error_;
  /// The bytes of each stored column.
  std::vector<std::string_view> columns_;
  std::vector<FieldState> fields_;
  Bytes cell_text_;
  std::vector<std::uint32_t> cell_bounds_;
  Misfits misfits_;
  std::string spelling_;
};

std::unique_ptr<Decoder> WeirReader::make_decoder() { return std::make_unique<WeirDecoder>(*this); }

}  // namespace
}  // namespace weir::binary

std::unique_ptr<weir::Reader> weir::open_weir_reader(const InputPlan& input, const ReaderOptions& options) {
  return std::make_unique<binary::WeirReader>(input, options);
}
