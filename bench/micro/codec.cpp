// Writes orders as packed cells, CSV and JSON with the engine's encoders, and reads them back into values.

#include <benchmark/benchmark.h>
#include <simdjson.h>

#include <array>
#include <string>
#include <vector>

#include "io/csv/csv_encoder.hpp"
#include "io/json/json_encoder.hpp"
#include "types/cell.hpp"
#include "types/parse_number.hpp"

namespace weir {
namespace {

constexpr std::int64_t rows = 4096;
constexpr std::size_t width = 5;
constexpr std::size_t texts = 3;

using Row = std::array<Value, width>;

const std::array<Field, width> fields{{{"orderId", {Type::string}},
                                       {"userId", {Type::string}},
                                       {"itemId", {Type::string}},
                                       {"amount", {Type::decimal, 2}},
                                       {"eventTime", {Type::timestamp, 3}}}};

class Orders {
 public:
  Orders() {
    texts_.reserve(rows * texts);
    for (std::size_t i = 0; i < width; ++i) columns_[i] = ColumnBuffer(fields[i].type, rows);
    for (std::int64_t row = 0; row < rows; ++row) {
      columns_[0].set(row, texts_.emplace_back("O" + std::to_string(10'000'000 + row)));
      columns_[1].set(row, texts_.emplace_back("U" + std::to_string(row * 7919 % 100'000)));
      columns_[2].set(row, texts_.emplace_back("I" + std::to_string(row * 613 % 10'000)));
      columns_[3].set(row, Decimal{100 + (row * 104'729 % 49'900), 2});
      columns_[4].set(row, Timestamp{1'700'000'000'000 + (row / 25)});
    }
  }

  void encode(const RowEncoder& encoder, Bytes& out) const {
    out.clear();
    std::array<Column, width> batch;
    for (std::size_t first = 0; first < rows; first += batch_rows) {
      for (std::size_t i = 0; i < width; ++i) batch[i] = columns_[i].view(first);
      encoder.encode(batch, first_rows(std::min<std::size_t>(batch_rows, rows - first)), out);
    }
  }

  [[nodiscard]] bool ends_with(const Row& row) const {
    for (std::size_t i = 0; i < width; ++i) {
      if (row[i].to_string() != columns_[i][rows - 1].to_string()) return false;
    }
    return true;
  }

 private:
  std::vector<std::string> texts_;
  std::array<ColumnBuffer, width> columns_;
};

Value amount_from(std::string_view text) {
  Int128 units = 0;
  static_cast<void>(parse_decimal(text, 2, {}, units));
  return Decimal{static_cast<std::int64_t>(units), 2};
}

std::string_view take_until(std::string_view& text, char mark) {
  const std::string_view part = text.substr(0, text.find(mark));
  text.remove_prefix(part.size() + 1);
  return part;
}

// Each `read` takes one row off the front of `text`.

struct Cells {
  RowEncoder encoder;

  static void read(std::string_view& text, Row& row) {
    text.remove_prefix(static_cast<std::size_t>(read_row(text.data(), fields, row.data()) - text.data()));
  }
};

/// Read with no regard for quotes, which flatters it.
struct Csv {
  CsvEncoder encoder{fields, ',', false};

  static void read(std::string_view& text, Row& row) {
    for (std::size_t i = 0; i < texts; ++i) row[i] = take_until(text, ',');
    row[3] = amount_from(take_until(text, ','));
    row[4] = Timestamp{parse_int(take_until(text, '\n'), {}).bits};
  }
};

struct Json {
  JsonEncoder encoder{fields, false};
  simdjson::ondemand::parser parser;

  void read(std::string_view& text, Row& row) {
    const std::string_view line = take_until(text, '\n');
    simdjson::ondemand::document order = parser.iterate(line.data(), line.size(), line.size() + Bytes::padding);
    for (std::size_t i = 0; i < texts; ++i) row[i] = order.find_field(fields[i].name).get_string().value();
    row[3] = amount_from(order.find_field(fields[3].name).raw_json_token().value());
    row[4] = Timestamp{order.find_field(fields[4].name).get_int64().value()};
  }
};

void count(benchmark::State& state, const Bytes& bytes) {
  state.SetItemsProcessed(state.iterations() * rows);
  state.counters["item_bytes"] = static_cast<double>(bytes.size()) / rows;
}

template <typename Codec>
void encode(benchmark::State& state) {
  const Orders orders;
  Codec codec;
  Bytes bytes;
  for ([[maybe_unused]] auto iteration : state) {
    orders.encode(codec.encoder, bytes);
    benchmark::DoNotOptimize(bytes.data());
    benchmark::ClobberMemory();
  }
  count(state, bytes);
}

template <typename Codec>
void decode(benchmark::State& state) {
  const Orders orders;
  Codec codec;
  Bytes bytes;
  orders.encode(codec.encoder, bytes);
  Row row;
  for ([[maybe_unused]] auto iteration : state) {
    for (std::string_view text = bytes.view(); !text.empty();) {
      codec.read(text, row);
      benchmark::DoNotOptimize(row.data());
      benchmark::ClobberMemory();
    }
  }
  if (!orders.ends_with(row)) state.SkipWithError("A row did not read back the same.");
  count(state, bytes);
}

BENCHMARK(encode<Cells>)->Name("Codec, write an order/weir's cells");
BENCHMARK(encode<Csv>)->Name("Codec, write an order/CSV");
BENCHMARK(encode<Json>)->Name("Codec, write an order/JSON");
BENCHMARK(decode<Cells>)->Name("Codec, read an order/weir's cells");
BENCHMARK(decode<Csv>)->Name("Codec, read an order/CSV");
BENCHMARK(decode<Json>)->Name("Codec, read an order/JSON, by simdjson");

}  // namespace
}  // namespace weir
