#include <utility>

#include "formats/csv_encoder.hpp"
#include "formats/format.hpp"
#include "formats/json_encoder.hpp"
#include "formats/open.hpp"
#include "formats/output_file.hpp"
#include "formats/table_sink.hpp"
#include "formats/weir_sink.hpp"

namespace weir {
namespace {

/// For formats whose rows leave the shards as finished text.
class TextSink final : public Sink {
 public:
  TextSink(std::unique_ptr<OutputFile> file, std::unique_ptr<RowEncoder> encoder)
      : file_(std::move(file)), encoder_(std::move(encoder)) {}

  [[nodiscard]] const RowEncoder& encoder() const override { return *encoder_; }
  void write(std::string_view bytes, std::size_t /*rows*/) override { file_->write(bytes); }
  void flush() override { file_->flush(); }
  void close() override { file_->close(); }
  [[nodiscard]] std::string mark() override { return file_->mark(); }
  void sync() override { file_->sync(); }

 private:
  std::unique_ptr<OutputFile> file_;
  std::unique_ptr<RowEncoder> encoder_;
};

}  // namespace

std::unique_ptr<Sink> open_sink(const OutputSpec& output, std::span<const Field> columns, const SinkOptions& options) {
  auto file = std::make_unique<OutputFile>(output.path.empty() ? "-" : output.path, options);
  const bool is_terminal = file->is_terminal();
  const bool iso_times = output.times == TimeStyle::iso || (output.times == TimeStyle::automatic && is_terminal);
  if (is_terminal && output.format == Format::by_extension) return make_table_sink(std::move(file), columns, iso_times);

  const Format format = format_of(output.path, output.format);
  if (format == Format::weir) return make_weir_sink(std::move(file), columns);
  if (format == Format::jsonl) {
    return std::make_unique<TextSink>(std::move(file), std::make_unique<JsonEncoder>(columns, iso_times));
  }
  auto encoder = std::make_unique<CsvEncoder>(columns, format == Format::tsv ? '\t' : ',', iso_times);
  if (!file->is_continued()) file->write(encoder->header());
  return std::make_unique<TextSink>(std::move(file), std::move(encoder));
}

}  // namespace weir
