#include "connectors/kafka/sinks.hpp"

#include <optional>
#include <vector>

#include "connectors/kafka/message_format.hpp"
#include "connectors/kafka/topic_writer.hpp"
#include "io/csv/csv_encoder.hpp"
#include "io/json/json_encoder.hpp"
#include "io/json/late_json.hpp"
#include "plan/place.hpp"
#include "types/cell.hpp"

namespace weir::kafka {
namespace {

void append_key(Bytes& out, std::span<const Value> parts) {
  for (const Value& part : parts) {
    out.append_plain(&part == parts.data() ? '[' : ',');
    append_json_value(out, part);
  }
  out.append_plain(']');
}

std::string_view without_line_end(const Bytes& line) noexcept { return line.view().substr(0, line.size() - 1); }

/// Writes two cells for each row: the message's key and its payload.
class MessageEncoder final : public RowEncoder {
 public:
  MessageEncoder(const Plan& plan, std::size_t output) : output_(plan.outputs[output]), has_op_(plan.grace) {
    const OutputSpec& spec = plan.spec.outputs[output];
    const bool iso_times = spec.times == TimeStyle::iso;
    if (const std::optional<char> separator = separator_of(spec.format)) {
      payloads_ = std::make_unique<CsvEncoder>(output_.columns, *separator, iso_times);
    } else {
      payloads_ = std::make_unique<JsonEncoder>(output_.columns, iso_times);
    }
  }

  /// The planner has put the parts of the key behind the output's columns.
  void encode(Columns columns, RowNumbers rows, Bytes& out) const override {
    const Columns visible = columns.first(output_.columns.size());
    std::vector<Value> key;
    Bytes text;
    for (const std::uint16_t row : rows) {
      key.assign(1, Value(output_.name));
      if (has_op_) key.push_back(columns.front()[row]);
      for (const Column& column : columns.subspan(visible.size())) key.push_back(column[row]);
      text.clear();
      append_key(text, key);
      append_cell(out, text.view());

      text.clear();
      payloads_->encode(visible, {&row, 1}, text);
      append_cell(out, without_line_end(text));
    }
  }

 private:
  const OutputPlan& output_;
  bool has_op_;
  std::unique_ptr<RowEncoder> payloads_;
};

/// `Base` is a kind of `Flushable`.
template <typename Base>
class WritesTopic : public Base {
 public:
  WritesTopic(const KafkaSpec& spec, const std::string& user, const Plan& plan, const EngineContext& context)
      : writer_(spec, user, plan.spec.engine.retry_for, context) {}

  /// Messages leave by themselves, after `linger.ms`.
  void flush() final { writer_.check(); }
  void close() final { writer_.deliver(); }
  void deliver() final { writer_.deliver(); }
  [[nodiscard]] std::string mark() final {
    writer_.mark();
    return {};
  }
  void sync() final { writer_.sync(); }
  [[nodiscard]] std::uint64_t failed_writes() const noexcept final { return writer_.failed_writes(); }

 protected:
  void send(std::string_view key, std::string_view payload) { writer_.write(key, payload); }

 private:
  TopicWriter writer_;
};

class OutputSink final : public WritesTopic<Sink> {
 public:
  OutputSink(const Plan& plan, std::size_t output, const EngineContext& context)
      : WritesTopic(*plan.spec.outputs[output].kafka, "output " + in_quotes(plan.outputs[output].name), plan, context),
        encoder_(plan, output) {}

  [[nodiscard]] const RowEncoder& encoder() const override { return encoder_; }
  void write(std::string_view bytes, std::size_t rows) override {
    for (const char* row = bytes.data(); rows > 0; --rows, row = skip_cells(row, 2)) {
      send(cell_text(row), cell_text(skip_cell(row)));
    }
  }

 private:
  MessageEncoder encoder_;
};

class LateSink final : public WritesTopic<AsideSink<LateRow>> {
 public:
  LateSink(const Plan& plan, const EngineContext& context)
      : WritesTopic(*plan.spec.late.kafka, "[late]", plan, context),
        separator_(separator_of(plan.spec.late.format)),
        json_(plan.spec) {}

  void write(const LateRow& late) override {
    key_.clear();
    append_key(key_, std::vector<Value>{late.source, late.partition, late.line});
    payload_.clear();
    separator_ ? append_csv(late) : json_.append(late, payload_);
    send(key_.view(), payload_.view());
  }

 private:
  void append_csv(const LateRow& late) {
    std::vector<Value> values{late.source, late.line, late.watermark};
    values.insert(values.end(), late.row.begin(), late.row.end());
    // By each value's own type: a field that did not parse is given as text.
    std::vector<Field> fields;
    ColumnSet columns;
    for (const Value& value : values) {
      fields.push_back({"", {value.type(), value.scale()}});
      columns.add(fields.back().type, 1);
      columns[columns.size() - 1].set(0, value);
    }
    CsvEncoder(fields, *separator_, false).encode(columns.view(), first_rows(1), payload_);
    payload_.truncate(without_line_end(payload_).size());
  }

  std::optional<char> separator_;
  LateJson json_;
  Bytes key_;
  Bytes payload_;
};

}  // namespace

std::unique_ptr<Sink> open_sink(const Plan& plan, std::size_t output, const EngineContext& context) {
  return std::make_unique<OutputSink>(plan, output, context);
}

std::unique_ptr<AsideSink<LateRow>> open_late_sink(const Plan& plan, const EngineContext& context) {
  return std::make_unique<LateSink>(plan, context);
}

}  // namespace weir::kafka
