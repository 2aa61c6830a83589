#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <string>
#include <utility>
#include <vector>
#include <weir/builder.hpp>
#include <weir/database.hpp>

#include "database/databases.hpp"
#include "runtime/driver.hpp"
#include "types/cell.hpp"

namespace weir::test {

using Row = std::vector<Value>;

/// Selects all of these fields into the table `t`, with grace. The fields lack "time:timestamp", which is not selected.
inline PipelineBuilder selecting(const std::string& url, std::vector<std::string> fields,
                                 std::vector<std::string> key) {
  std::vector<std::string> names;
  for (const std::string& field : fields) names.push_back(field.substr(0, field.find(':')));
  fields.emplace_back("time:timestamp");
  return PipelineBuilder()
      .source("rows", fields, "time")
      .with_window(tumbling(std::chrono::seconds(1)))
      .with_grace(std::chrono::seconds(1))
      .select(names)
      .to_database({.url = url, .table = "t", .key = std::move(key)});
}

/// The columns `k` and `n`, of which `k` is the key.
inline PipelineBuilder counts(const std::string& url) { return selecting(url, {"k:string", "n:int"}, {"k"}); }

inline DatabaseTable table_of(const PipelineBuilder& builder) {
  return {builder.build(), "result", {.connectors = all_connectors()}};
}

/// A database output's sink, called as an engine would call it.
class Output {
 public:
  explicit Output(const PipelineBuilder& builder, const SinkOptions& options = {}, const std::string& folder = "")
      : pipeline_(builder.build()) {
    context_.log = [this](LogLevel level, std::string_view) { warnings += level == LogLevel::warning ? 1 : 0; };
    context_.wake = [] {};
    context_.is_stopping = [] { return false; };
    context_.checkpoint_folder = folder;
    sink_ = driver_for(all_connectors(), pipeline_.spec().outputs[0].database->url)
                .open_sink(plan_of(pipeline_), 0, options, context_);
  }

  Sink* operator->() const noexcept { return sink_.get(); }

  /// Each row begins with its `op`.
  void write(const std::vector<Row>& rows) const {
    Bytes bytes;
    for (const Row& row : rows) {
      for (const Value& value : row) append_cell(bytes, value);
    }
    sink_->write(bytes.view(), rows.size());
  }

  void deliver(const std::vector<Row>& rows) const {
    write(rows);
    sink_->deliver();
  }

  std::atomic<int> warnings = 0;

 private:
  Pipeline pipeline_;
  EngineContext context_;
  std::unique_ptr<Sink> sink_;
};

}  // namespace weir::test
