#include <algorithm>
#include <string>
#include <vector>

#include "formats/json_encoder.hpp"
#include "formats/open.hpp"
#include "formats/output_file.hpp"
#include "value/utf8.hpp"

namespace weir {
namespace {

std::string_view unit_name(TimeUnit unit) noexcept {
  if (unit == TimeUnit::s) return "s";
  if (unit == TimeUnit::ms) return "ms";
  return unit == TimeUnit::us ? "us" : "ns";
}

/// JSON Lines whose objects begin with `source` and `line`. A reader knows a late file by that.
template <typename Row>
class JsonAsideSink : public AsideSink<Row> {
 public:
  JsonAsideSink(const std::string& path, const SinkOptions& options) : file_(path, options) {}

  void write(const Row& row) final {
    line_.clear();
    add('{', "source", row.source);
    add(',', "line", row.line);
    add_rest(row);
    line_.append("}\n");
    file_.write(line_.view());
  }
  void flush() final { file_.flush(); }
  void close() final { file_.close(); }
  [[nodiscard]] std::string mark() final { return file_.mark(); }
  void sync() final { file_.sync(); }

 protected:
  virtual void add_rest(const Row& row) = 0;

  void add(char before, std::string_view name, const Value& value) {
    line_.append_plain(before);
    append_json_string(line_, name);
    line_.append(":");
    append_json_value(line_, value);
  }
  void add_raw(std::string_view json) { line_.append(json); }

 private:
  OutputFile file_;
  Bytes line_;
};

class LateSink final : public JsonAsideSink<LateRow> {
 public:
  LateSink(const PipelineSpec& spec, const SinkOptions& options)
      : JsonAsideSink(spec.late.path, options), resolution_(spec.time.resolution) {
    for (const SourceSpec& source : spec.sources) {
      if (source.file.epoch_unit.value_or(resolution_) != resolution_) in_other_units_.push_back(source.name);
    }
  }

 private:
  void add_rest(const LateRow& late) override {
    add(',', "watermark", late.watermark);
    // Times are written in the resolution. Read again under the source's own `epoch_unit`, they would be wrong.
    if (std::ranges::find(in_other_units_, late.source) != in_other_units_.end()) {
      add(',', "epoch_unit", unit_name(resolution_));
    }
    add_raw(",\"row\":");
    for (std::size_t i = 0; i < late.row.size(); ++i) {
      add(i == 0 ? '{' : ',', late.row.fields()[i].name, late.row.values()[i]);
    }
    add_raw("}");
  }

  TimeUnit resolution_;
  std::vector<std::string> in_other_units_;
};

class RejectsSink final : public JsonAsideSink<RejectedRow> {
 public:
  using JsonAsideSink::JsonAsideSink;

 private:
  void add_rest(const RejectedRow& row) override {
    add(',', "reason", row.reason);
    add(',', "text", row.text);
    if (is_utf8(row.text)) return;
    // JSON cannot hold such bytes, and the row must not be lost.
    constexpr std::string_view digits = "0123456789abcdef";
    hex_.clear();
    for (const char letter : row.text) {
      const auto byte = static_cast<std::uint8_t>(letter);
      hex_ += {digits[byte / 16], digits[byte % 16]};
    }
    add(',', "text_hex", hex_);
  }

  std::string hex_;
};

}  // namespace

std::unique_ptr<AsideSink<LateRow>> open_late_sink(const PipelineSpec& spec, const SinkOptions& options) {
  return std::make_unique<LateSink>(spec, options);
}

std::unique_ptr<AsideSink<RejectedRow>> open_rejects_sink(const std::string& path, const SinkOptions& options) {
  return std::make_unique<RejectsSink>(path, options);
}

}  // namespace weir
