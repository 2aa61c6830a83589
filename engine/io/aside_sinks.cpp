#include <fmt/format.h>

#include <string>
#include <vector>

#include "io/file/output_file.hpp"
#include "io/json/json_encoder.hpp"
#include "io/json/late_json.hpp"
#include "io/open.hpp"
#include "types/utf8.hpp"

namespace weir {
namespace {

/// One JSON object on a line for each row.
template <typename Row>
class JsonAsideSink : public AsideSink<Row> {
 public:
  JsonAsideSink(const std::string& path, const SinkOptions& options) : file_(path, options) {}

  void write(const Row& row) final {
    line_.clear();
    append(row, line_);
    line_.append("\n");
    file_.write(line_.view());
  }
  void flush() final { file_.flush(); }
  void close() final { file_.close(); }
  [[nodiscard]] std::string mark() final { return file_.mark(); }
  void sync() final { file_.sync(); }
  [[nodiscard]] Placement* placement() noexcept final { return &file_; }

 private:
  virtual void append(const Row& row, Bytes& out) = 0;

  OutputFile file_;
  Bytes line_;
};

class LateSink final : public JsonAsideSink<LateRow> {
 public:
  LateSink(const PipelineSpec& spec, const SinkOptions& options)
      : JsonAsideSink(spec.late.path, options), json_(spec) {}

 private:
  void append(const LateRow& row, Bytes& out) override { json_.append(row, out); }

  LateJson json_;
};

class RejectsSink final : public JsonAsideSink<RejectedRow> {
 public:
  using JsonAsideSink::JsonAsideSink;

 private:
  void append(const RejectedRow& row, Bytes& out) override {
    append_json_member(out, '{', "source", row.source);
    if (!row.file.empty()) append_json_member(out, ',', "file", row.file);
    append_json_member(out, ',', "line", row.line);
    append_json_member(out, ',', "reason", row.reason);
    append_json_member(out, ',', "text", row.text);
    // JSON cannot hold other bytes, and the row must not be lost.
    if (!is_utf8(row.text)) {
      const std::string hex =
          fmt::format("{:02x}", fmt::join(std::vector<unsigned char>(row.text.begin(), row.text.end()), ""));
      append_json_member(out, ',', "text_hex", hex);
    }
    out.append("}");
  }
};

}  // namespace

std::unique_ptr<AsideSink<LateRow>> open_late_sink(const PipelineSpec& spec, const SinkOptions& options) {
  return std::make_unique<LateSink>(spec, options);
}

std::unique_ptr<AsideSink<RejectedRow>> open_rejects_sink(const std::string& path, const SinkOptions& options) {
  return std::make_unique<RejectsSink>(path, options);
}

}  // namespace weir
