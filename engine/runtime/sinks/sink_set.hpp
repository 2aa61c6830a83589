#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>
#include <weir/spec.hpp>
#include <weir/stats.hpp>

#include "runtime/metrics/measures.hpp"
#include "runtime/sink.hpp"
#include "state/saved.hpp"

namespace weir {

/// Where results go.
struct Sinks {
  /// By output. Null where a callback takes the rows.
  std::vector<std::unique_ptr<Sink>> outputs;
  std::unique_ptr<AsideSink<LateRow>> late;
  std::unique_ptr<AsideSink<RejectedRow>> rejects;
  /// They were opened with `Replacing::when_done`.
  bool are_held_back = false;
};

/// Makes the merger's calls to the sinks, and keeps track of what they still hold and how long they take.
class SinkSet {
 public:
  SinkSet(const PipelineSpec& spec, Sinks sinks, bool measures)
      : spec_(spec), sinks_(std::move(sinks)), measures_(measures), busy_(sinks_.outputs.size() + 2) {
    for (const auto& sink : sinks_.outputs) all_.push_back(sink.get());
    all_.insert(all_.end(), {sinks_.late.get(), sinks_.rejects.get()});
    for (Flushable* sink : all_) {
      if (sink != nullptr && sink->placement() != nullptr) files_.push_back(sink->placement());
    }
    if (sinks_.are_held_back) file_state_ = FileState::held_back;
  }

  [[nodiscard]] const Sink* sink(std::size_t output) const noexcept { return sinks_.outputs[output].get(); }
  [[nodiscard]] bool has_any() const noexcept { return std::ranges::any_of(all_, std::identity()); }
  /// Any thread.
  [[nodiscard]] Duration busy(std::size_t output) const noexcept { return busy_[output].total(); }

  template <typename Call>
  void timed(std::size_t output, Call call) {
    if (!measures_) return call();
    busy_[output].start();
    const std::unique_ptr<Stopwatch, decltype([](Stopwatch* watch) { watch->stop(); })> stop(&busy_[output]);
    call();
  }

  void write(std::size_t output, std::string_view bytes, std::size_t rows) {
    timed(output, [&] { sinks_.outputs[output]->write(bytes, rows); });
    is_delivered_ = false;
  }
  void write(const LateRow& row) { write_aside(sinks_.late.get(), spec_.late.on_row, row); }
  void write(const RejectedRow& row) { write_aside(sinks_.rejects.get(), spec_.rejects.on_row, row); }

  void note_watermark(std::int64_t watermark) {
    for (const auto& sink : sinks_.outputs) {
      if (sink != nullptr) sink->note_watermark(watermark);
    }
  }

  void end_turn() {
    for (const auto& sink : sinks_.outputs) {
      if (sink != nullptr) sink->end_turn();
    }
  }

  /// Also when nothing has been written: that is how a sink reports an error from a thread of its own.
  void flush() {
    each([](Flushable& sink) { sink.flush(); });
  }
  void deliver() {
    if (!std::exchange(is_delivered_, true)) each([](Flushable& sink) { sink.deliver(); });
  }
  void save_marks(Bytes& to) {
    for (Flushable* sink : all_) save_text(to, sink != nullptr ? sink->mark() : "");
  }
  /// On the checkpoints' thread.
  void sync() const {
    for (Flushable* sink : all_) {
      if (sink != nullptr) sink->sync();
    }
  }

  void begin() {
    for (Placement* file : files_) file->begin();
  }
  /// Any thread.
  [[nodiscard]] FileState file_state() const noexcept { return file_state_; }
  [[nodiscard]] bool holds_results_back() const noexcept {
    return std::ranges::any_of(files_, &Placement::is_held_back);
  }
  /// After `deliver` or `close`.
  void put_in_place(FileState next) {
    if (file_state_ != FileState::held_back) return;
    for (const auto action : {&Placement::prepare, &Placement::put_in_place}) {
      for (Placement* file : files_) {
        if (file->is_held_back()) (file->*action)();
      }
    }
    file_state_ = next;
  }
  /// The last call.
  void release() noexcept {
    for (Placement* file : files_) file->release();
  }

  /// Closes every sink, and throws the first error.
  void close(bool is_finished) {
    std::exception_ptr first_error;
    is_delivered_ = true;
    each([&](Flushable& sink) {
      try {
        if (!is_finished) sink.note_unfinished();
        sink.close();
      } catch (...) {
        if (!first_error) first_error = std::current_exception();
      }
    });
    if (first_error) std::rethrow_exception(first_error);
  }

 private:
  template <typename Row, typename Callback>
  void write_aside(AsideSink<Row>* sink, const Callback& callback, const Row& row) {
    if (sink != nullptr) sink->write(row);
    if (callback) callback(row);
    is_delivered_ = false;
  }

  template <typename Call>
  void each(Call call) {
    for (std::size_t index = 0; index < all_.size(); ++index) {
      if (all_[index] != nullptr) timed(index, [&] { call(*all_[index]); });
    }
  }

  const PipelineSpec& spec_;
  Sinks sinks_;
  bool measures_;
  /// The outputs', then `[late]` and `[rejects]`.
  std::vector<Flushable*> all_;
  std::vector<Placement*> files_;
  std::vector<Stopwatch> busy_;
  std::atomic<FileState> file_state_ = FileState::growing;

  bool is_delivered_ = false;
};

}  // namespace weir
