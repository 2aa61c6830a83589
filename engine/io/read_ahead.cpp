#include "io/read_ahead.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <boost/lockfree/spsc_queue.hpp>
#include <cerrno>
#include <chrono>
#include <deque>
#include <exception>
#include <system_error>
#include <thread>
#include <utility>
#include <weir/error.hpp>
#include <weir/file_handle.hpp>

#include "types/ticks.hpp"

namespace weir {
namespace {

class ReadAhead final : public Reader {
 public:
  ReadAhead(std::unique_ptr<Reader> reader, std::function<void()> wake)
      : reader_(std::move(reader)),
        wake_(std::move(wake)),
        is_set_(reader_->is_file_set()),
        // A set chooses its next file by the chunks that have been judged, so each chunk ahead costs state.
        most_ahead_(is_set_ ? 2 : 4),
        ready_(most_ahead_),
        event_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (!event_) refuse(errno);
  }
  ~ReadAhead() override {
    is_closing_ = true;
    ::eventfd_write(event_.get(), 1);
    if (thread_.joinable()) thread_.join();
  }

  std::unique_ptr<Decoder> make_decoder() override try {
    if (!thread_.joinable()) thread_ = std::thread([this] { run(); });
    return std::make_unique<Borrower>(*this);
  } catch (const std::system_error& error) {
    refuse(error.code().value());
  }

  bool may_have_chunk() const override { return unclaimed_ > 0 || is_over_; }
  /// Bytes go from the pipe to the thread to the ring. Looking at these in that order misses none on their way.
  bool is_caught_up() const override {
    if (is_set_) return reader_->is_caught_up() && unclaimed_ == 0;
    pollfd pipe{reader_->descriptor().value_or(-1), POLLIN, 0};
    const bool has_bytes = pipe.fd >= 0 && ::poll(&pipe, 1, 0) > 0 && (pipe.revents & POLLIN) != 0;
    return !has_bytes && !is_reading_ && unclaimed_ == 0;
  }

  bool is_live() const override { return reader_->is_live(); }
  bool is_file_set() const override { return is_set_; }
  std::int64_t longest_delay() const override { return reader_->longest_delay(); }
  char decimal_mark() const override { return reader_->decimal_mark(); }
  bool can_seek() const override { return reader_->can_seek(); }
  std::string place() const override { return reader_->place(); }
  std::optional<std::uint64_t> size_bytes() const override { return reader_->size_bytes(); }
  /// Only a set's mark depends on its claims, which open and close its files.
  bool try_pause() noexcept override {
    is_paused_ = is_set_;
    return !is_set_ || !is_claiming_;
  }
  void unpause() noexcept override {
    if (is_paused_.exchange(false)) tell_progress();
  }
  std::string mark() const override { return reader_->mark(); }
  void resume(std::string_view mark) override { reader_->resume(mark); }

 private:
  /// One of the reader's own decoders, with the buffers of one chunk.
  struct Slot {
    std::unique_ptr<Decoder> decoder;
    /// It is in the ring, or with a worker.
    std::atomic<bool> is_lent{false};
  };

  /// Holds a slot from one claim to the next.
  class Borrower final : public Decoder {
   public:
    explicit Borrower(ReadAhead& owner) : owner_(owner) {}

    Claim claim() override {
      if (slot_ != nullptr) std::exchange(slot_, nullptr)->is_lent.store(false, std::memory_order_release);
      // Read first: all chunks are in the ring by the time that it is set.
      const bool is_over = owner_.is_over_;
      if (owner_.ready_.pop(slot_)) {
        --owner_.unclaimed_;
        return Claim::chunk;
      }
      if (is_over && owner_.error_) std::rethrow_exception(owner_.error_);
      return is_over ? Claim::ended : Claim::nothing_yet;
    }
    /// The thread is woken from here, since a claim and a turn hold up the other workers.
    void decode(RowBatch& batch) override {
      owner_.tell_progress();
      slot_->decoder->decode(batch);
      if (owner_.is_set_) owner_.tell_progress();
    }
    void settle(RowBatch& batch) override { slot_->decoder->settle(batch); }
    void whole_row(const RowBatch& batch, std::size_t row, std::span<Value> values) override {
      slot_->decoder->whole_row(batch, row, values);
    }
    std::string text_of(const RowBatch& batch, std::size_t row) override { return slot_->decoder->text_of(batch, row); }

   private:
    ReadAhead& owner_;
    Slot* slot_ = nullptr;
  };

  static constexpr Duration shortest_nap = std::chrono::microseconds(20);
  static constexpr Duration longest_nap = std::chrono::milliseconds(100);
  static constexpr Duration until_woken = std::chrono::hours(1);

  [[noreturn]] void refuse(int code) const {
    throw Error(ErrorKind::io,
                fmt::format("{}: cannot start to read it: {}. Raise the limits on open files and threads.",
                            reader_->place(), std::generic_category().message(code)));
  }

  void run() noexcept {
    ::pthread_setname_np(::pthread_self(), "weir-read");
    try {
      while (!is_closing_ && read_or_wait()) {
      }
    } catch (...) {
      error_ = std::current_exception();
    }
    is_claiming_ = false;
    is_over_ = true;
    is_reading_ = false;
    wake_();
  }

  /// Returns false at the end of the input.
  bool read_or_wait() {
    const std::uint64_t progress = progress_;
    if (progress != std::exchange(progress_seen_, progress)) nap_ = shortest_nap;
    if (unclaimed_ == most_ahead_ || is_paused_) return wait_for_workers(-1, until_woken), true;

    is_reading_ = true;
    Slot& slot = free_slot();
    const Claim claim = claim_unless_paused(*slot.decoder);
    if (claim == Claim::chunk) {
      slot.is_lent.store(true, std::memory_order_relaxed);
      ++unclaimed_;
      ready_.push(&slot);
      wake_();
    } else if (claim == Claim::nothing_yet && is_set_) {
      // A set may be waiting for a chunk to be judged. That happens soon after it is decoded, and nobody says when.
      wait_for_workers(reader_->descriptor().value_or(-1), nap_);
      nap_ = std::min(2 * nap_, longest_nap);
    } else if (claim == Claim::nothing_yet) {
      is_reading_ = false;
      // Streams wait while a piped table is not caught up.
      wake_();
      sleep(reader_->descriptor().value_or(-1), until_woken);
    }
    return claim != Claim::ended;
  }

  /// As in `try_pause`, each side writes its own flag before it reads the other's.
  Claim claim_unless_paused(Decoder& decoder) {
    is_claiming_ = true;
    const Claim claim = is_paused_ ? Claim::nothing_yet : decoder.claim();
    is_claiming_ = false;
    if (is_paused_) wake_();
    return claim;
  }

  /// Goes round, since a decoder lets go of a set's closed file only in its next claim.
  Slot& free_slot() {
    for (std::size_t tried = 0; tried < slots_.size(); ++tried) {
      next_slot_ = (next_slot_ + 1) % slots_.size();
      if (!slots_[next_slot_].is_lent.load(std::memory_order_acquire)) return slots_[next_slot_];
    }
    Slot& slot = slots_.emplace_back();
    slot.decoder = reader_->make_decoder();
    return slot;
  }

  // Each side writes its own flag before it reads the other's, so that one of them sees the other.
  void tell_progress() noexcept {
    ++progress_;
    if (awaits_progress_ && awaits_progress_.exchange(false)) ::eventfd_write(event_.get(), 1);
  }
  void wait_for_workers(int descriptor, Duration timeout) noexcept {
    awaits_progress_ = true;
    if (progress_ == progress_seen_) sleep(descriptor, timeout);
    awaits_progress_ = false;
  }

  void sleep(int descriptor, Duration timeout) const noexcept {
    std::array<pollfd, 2> watched{{{event_.get(), POLLIN, 0}, {descriptor, POLLIN, 0}}};
    const timespec limit = timespec_of(timeout);
    ::ppoll(watched.data(), watched.size(), &limit, nullptr);
    if (eventfd_t signals = 0; watched.front().revents != 0) ::eventfd_read(event_.get(), &signals);
  }

  std::unique_ptr<Reader> reader_;
  std::function<void()> wake_;
  bool is_set_;
  std::size_t most_ahead_;

  // Only the thread uses these. There is at most a slot for each worker, and for each place in the ring.
  std::deque<Slot> slots_;
  std::size_t next_slot_ = 0;
  std::uint64_t progress_seen_ = 0;
  Duration nap_ = shortest_nap;

  /// Whoever holds the claim is its consumer.
  boost::lockfree::spsc_queue<Slot*> ready_;
  /// Never fewer than the ring holds.
  std::atomic<std::size_t> unclaimed_{0};
  std::atomic<bool> is_reading_{false};
  std::atomic<bool> is_claiming_{false};
  std::atomic<bool> is_paused_{false};
  /// What has ended the input, if anything. Set before `is_over_`.
  std::exception_ptr error_;
  std::atomic<bool> is_over_{false};

  std::atomic<std::uint64_t> progress_{0};
  std::atomic<bool> awaits_progress_{false};
  std::atomic<bool> is_closing_{false};
  FileHandle event_;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<Reader> read_ahead(std::unique_ptr<Reader> reader, std::function<void()> wake) {
  return std::make_unique<ReadAhead>(std::move(reader), std::move(wake));
}

}  // namespace weir
