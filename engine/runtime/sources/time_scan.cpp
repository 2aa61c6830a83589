#include "runtime/sources/time_scan.hpp"

#include <algorithm>
#include <condition_variable>
#include <limits>
#include <mutex>
#include <thread>
#include <weir/error.hpp>

#include "runtime/reader.hpp"
#include "runtime/sources/newest_time.hpp"
#include "runtime/sources/row_completer.hpp"

namespace weir {
namespace {

/// Threads decode chunks side by side, and look at them in order.
class TimeScanner {
 public:
  TimeScanner(Reader& reader, const InputPlan& input, const TimeScan& scan)
      : reader_(reader), input_(input), scan_(scan) {
    floors.are_exact = scan.reach == TimeScan::Reach::all_rows;
  }

  void run() noexcept {
    std::unique_lock lock(mutex_, std::defer_lock);
    try {
      const std::unique_ptr<Decoder> decoder = reader_.make_decoder();
      const std::unique_ptr<RowCompleter> completer = RowCompleter::make(input_);
      for (RowBatch batch; scan_chunk(*decoder, completer.get(), batch, lock);) lock.unlock();
    } catch (...) {
      if (!lock) lock.lock();
      if (!is_over_) error = std::current_exception();
      is_over_ = true;
      has_settled_.notify_all();
    }
  }

  TimeFloors floors;
  std::exception_ptr error;

 private:
  bool scan_chunk(Decoder& decoder, RowCompleter* completer, RowBatch& batch, std::unique_lock<std::mutex>& lock) {
    lock.lock();
    if (is_over_ || (scan_.is_stopping && scan_.is_stopping()) || !is_claimed(decoder)) return false;
    const std::uint64_t ticket = claimed_++;
    lock.unlock();
    decoder.decode(batch);
    if (completer != nullptr) completer->complete(batch);
    lock.lock();
    has_settled_.wait(lock, [&] { return settled_ == ticket || is_over_; });
    if (is_over_) return false;
    is_over_ = !is_settled(decoder, completer, batch) || !take(batch);
    ++settled_;
    has_settled_.notify_all();
    return true;
  }

  bool is_claimed(Decoder& decoder) {
    try {
      has_ended_ = has_ended_ || decoder.claim() != Claim::chunk;
    } catch (const Error&) {
      has_ended_ = true;
    }
    return !has_ended_;
  }

  static bool is_settled(Decoder& decoder, RowCompleter* completer, RowBatch& batch) {
    try {
      decoder.settle(batch);
      if (completer != nullptr) completer->confirm(batch);
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  /// Returns whether to go on.
  bool take(const RowBatch& batch) {
    std::int64_t lowest = end_of_time;
    const Column times = batch.columns[*input_.time_field].view();
    for (std::size_t row = 0; row < batch.rows; ++row) {
      const std::int64_t time = times.words()[row];
      if (times.is_null(row) || !event_times.holds(time)) continue;
      if (!floors.are_exact) {
        floors.add(std::numeric_limits<std::uint64_t>::max(), time - input_.lag);
        return false;
      }
      lowest = std::min(lowest, time);
      newest_.take(time, input_.longest_step);
      if (time < newest_.time) longest_delay_ = std::max(longest_delay_, Int128{newest_.time} - time);
    }
    if (floors.are_exact) floors.add(batch.rows + batch.bad_rows.size(), lowest);
    floors.longest_delay = static_cast<std::int64_t>(std::min<Int128>(longest_delay_, highest_int));
    return batch.bad_rows.empty() || scan_.skips_bad_rows || ignores_errors(input_);
  }

  Reader& reader_;
  const InputPlan& input_;
  const TimeScan& scan_;
  std::mutex mutex_;
  std::condition_variable has_settled_;
  std::uint64_t claimed_ = 0;
  std::uint64_t settled_ = 0;
  bool has_ended_ = false;
  bool is_over_ = false;
  NewestTime newest_;
  Int128 longest_delay_ = 0;
};

}  // namespace

void TimeFloors::add(std::uint64_t rows, std::int64_t lowest) {
  if (!steps_.empty()) rows += steps_.back().rows_before_next;
  while (!steps_.empty() && steps_.back().floor >= lowest) steps_.pop_back();
  steps_.push_back({rows, lowest});
}

std::int64_t TimeFloors::after(std::uint64_t rows) const noexcept {
  const auto step = std::ranges::upper_bound(steps_, rows, {}, &Step::rows_before_next);
  if (step != steps_.end()) return step->floor;
  return steps_.empty() ? start_of_time : steps_.back().floor;
}

TimeFloors scan_times(Reader& reader, const InputPlan& input, const TimeScan& scan) {
  // A thread costs about as much to start as this does to read.
  constexpr std::uint64_t bytes_for_a_thread = std::uint64_t{1} << 20U;
  TimeScanner scanner(reader, input, scan);
  {
    const std::uint64_t useful = scanner.floors.are_exact ? reader.size_bytes().value_or(0) / bytes_for_a_thread : 1;
    std::vector<std::jthread> threads;
    while (threads.size() + 1 < std::min<std::uint64_t>(scan.threads, useful))
      threads.emplace_back([&] { scanner.run(); });
    scanner.run();
  }
  if (scanner.error) std::rethrow_exception(scanner.error);
  return std::move(scanner.floors);
}

}  // namespace weir
