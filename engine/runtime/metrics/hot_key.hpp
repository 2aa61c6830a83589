#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include "operators/join/stream_state.hpp"
#include "operators/messages.hpp"
#include "runtime/metrics/describe.hpp"
#include "runtime/metrics/measures.hpp"

namespace weir {

/// Finds the most frequent key in a sample of one shard's rows, by the count of Misra and Gries. Its share comes out
/// at most 1/17 too low. The shard's worker feeds it; any thread may read it.
class HotKey {
 public:
  explicit HotKey(const Plan& plan) noexcept : plan_(plan) {}

  /// Of one parcel.
  void sample(const Bytes& records) {
    if (!plan_.routes_by_key() || plan_.key_cells == 0) return;
    // A parcel has rows of one stream and one moment, so every row of every parcel must have the same chance.
    if (samples_in_all_ >= samples_before_thinning && draw() % 16 != 0) return;
    for (const char *at = records.data(), *end = at + records.size(); at != end;) {
      const auto record = load<Record>(at);
      const PackedBatch rows = Batch{.record = record, .content = at + sizeof record}.packed();
      for (; next_sample_ < rows.size(); next_sample_ += 1 + (draw() % 15)) {
        count(JoinKey::of(rows.cells(next_sample_).data(), plan_.key_cells_of(record.index)), record.index);
        ++samples_in_all_;
        if (++samples_ % 32 == 0) publish();
      }
      next_sample_ -= rows.size();
      at += sizeof record + record.size;
    }
  }

  [[nodiscard]] std::string key() const { return key_.get(); }
  [[nodiscard]] double share() const noexcept { return share_.get(); }

 private:
  /// After these, most batches are skipped whole, which spares walking their rows.
  static constexpr std::size_t samples_before_thinning = 32'768;
  /// Then the counts are halved, so that older rows fade.
  static constexpr std::size_t samples_in_round = 8192;

  struct Candidate {
    std::uint64_t hash = 0;
    std::size_t count = 0;
    std::size_t stream = 0;
    Bytes cells;
  };

  /// Even gaps could fall in step with the input.
  std::uint64_t draw() noexcept {
    chance_ = (chance_ * 6364136223846793005U) + 1442695040888963407U;
    return chance_ >> 33U;
  }

  void count(const JoinKey& key, std::size_t stream) {
    auto* found = std::ranges::find(candidates_, key.hash, &Candidate::hash);
    if (found == candidates_.end()) found = std::ranges::find(candidates_, 0U, &Candidate::count);
    if (found == candidates_.end()) {
      for (Candidate& candidate : candidates_) --candidate.count;
    } else if (found->count++ == 0) {
      found->hash = key.hash;
      found->stream = stream;
      found->cells.clear();
      found->cells.append(key.cells);
    }
  }

  void publish() {
    const Candidate& best = *std::ranges::max_element(candidates_, {}, &Candidate::count);
    key_.set(best.count > 1 ? key_text(plan_, best.stream, best.cells.data()) : "");
    share_.set(best.count > 1 ? static_cast<double>(best.count) / static_cast<double>(samples_) : 0);
    if (samples_ < samples_in_round) return;
    for (Candidate& candidate : candidates_) candidate.count /= 2;
    samples_ /= 2;
  }

  const Plan& plan_;
  std::array<Candidate, 16> candidates_{};
  std::uint64_t chance_ = 1;
  std::uint64_t next_sample_ = 0;
  std::size_t samples_ = 0;
  std::size_t samples_in_all_ = 0;
  PublishedText key_;
  Published<double> share_;
};

}  // namespace weir
