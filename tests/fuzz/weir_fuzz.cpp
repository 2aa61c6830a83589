#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <string>
#include <weir/error.hpp>
#include <weir/files.hpp>

#include "io/binary/weir_column_reader.hpp"
#include "io/binary/weir_column_writer.hpp"
#include "io/binary/weir_reader.hpp"
#include "types/utf8.hpp"

namespace weir {
namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

/// Makes the checksums right, or hardly a mutation would get past them.
std::string sealed(std::string bytes) {
  std::uint64_t rows_before = 0;
  for (std::size_t at = binary::preamble_bytes; at + sizeof(binary::FrameHead) <= bytes.size();) {
    const auto head = load<binary::FrameHead>(&bytes[at]);
    const std::string_view payload = std::string_view(bytes).substr(at + sizeof head, head.payload_bytes);
    store(&bytes[at], binary::head_for(payload, head.rows % 512, rows_before));
    rows_before += head.rows % 512;
    at += sizeof head + payload.size();
  }
  return bytes;
}

void check_batch(const InputPlan& input, Decoder& decoder, const RowBatch& batch) {
  std::vector<Value> whole(input.fields.size());
  for (std::size_t row = 0; row < batch.rows; ++row) {
    for (std::size_t i = 0; i < whole.size(); ++i) {
      if (!input.used[i] || batch.columns[i][row].is_null()) continue;
      const Value& value = batch.columns[i][row];
      require(FieldType{value.type(), value.scale()} == input.fields[i].type &&
              (value.is_wide() || is_utf8(value.raw_text())));
    }
  }
  if (batch.rows > 0) decoder.whole_row(batch, batch.rows - 1, whole);
}

/// `choice` picks a type to declare in place of the stored ones, and a field to leave unused.
void read_file(const std::string& bytes, std::size_t choice) {
  static const int file = memfd_create("fuzz", 0);
  require(ftruncate(file, 0) == 0 && pwrite(file, bytes.data(), bytes.size(), 0) == std::ssize(bytes));
  constexpr FieldType types[] = {{Type::string},     {Type::integer}, {Type::floating},
                                 {Type::decimal, 2}, {Type::boolean}, {Type::timestamp, 9}};
  InputPlan input;
  input.file = {.path = "/proc/self/fd/" + std::to_string(file), .format = Format::weir};
  try {
    input.fields = read_fields(input.file);
    for (Field& field : input.fields) {
      if (choice % 8 < std::size(types)) field.type = types[choice % 8];
      input.used.push_back(input.used.size() != choice / 8);
    }
    const auto reader = open_weir_reader(input, {.log = [](LogLevel, std::string_view) {}});
    const auto decoder = reader->make_decoder();
    for (RowBatch batch; decoder->claim() == Claim::chunk;) {
      decoder->decode(batch);
      decoder->settle(batch);
      check_batch(input, *decoder, batch);
    }
  } catch (const Error& error) {
    require(error.kind() == ErrorKind::data);
  }
}

/// Whichever encoding the writer picks for these lines, they come back the same.
void round_trip_lines(std::string_view text) {
  std::vector<Value> values;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    values.push_back(line == "~" ? Value() : Value(line));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
  }
  Bytes column;
  binary::ColumnWriter().append(column, Type::string, values);
  binary::ColumnReader reader;
  ColumnBuffer read;
  static_cast<void>(reader.read(binary::Cursor(column.view()).take_sized(), {Type::string}, {}, values.size(), read));
  for (std::size_t i = 0; i < values.size(); ++i) {
    require(read[i].type() == values[i].type() && read[i].raw_text() == values[i].raw_text());
  }
}

}  // namespace
}  // namespace weir

// Seed it with tests/formats/fixtures.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string bytes(data, data + size);
  if (bytes.starts_with(weir::binary::magic)) {
    weir::read_file(weir::sealed(bytes), data[size - 1]);
  } else {
    weir::round_trip_lines(bytes);
  }
  return 0;
}
