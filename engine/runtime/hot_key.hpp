#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>

#include "operators/describe.hpp"
#include "operators/messages.hpp"
#include "operators/stream_state.hpp"
#include "runtime/measures.hpp"

namespace weir {

/// Finds the most frequent key in a sample of one shard's rows, by the count of Misra and Gries. Its share comes out
/// at most 1/17 too low. The shard's worker feeds it; any thread may read it.
class HotKey {
 public:
  explicit HotKey(const Plan& plan) noexcept : plan_(plan) {}

  void sample(const ShardBatch& batch) {
    if (!routes_by_key(plan_) || plan_.key_cells == 0) return;
    const char* at = batch.rows.data();
    const char* end = at + batch.rows.size();
    for (std::size_t taken = 0; at != end && (taken < rows_of_each_batch || is_first_round_); ++taken) {
      const auto header = load<RowHeader>(at);
      count(JoinKey::of(at + sizeof header, plan_.key_cells), header.stream);
      at += sizeof header + header.size;
      if (++rows_ == rows_in_round || (is_first_round_ && rows_ % 64 == 0)) publish();
    }
  }

  [[nodiscard]] std::string key() const { return key_.get(); }
  [[nodiscard]] double share() const noexcept { return share_.get(); }

 private:
  static constexpr std::size_t rows_of_each_batch = 8;
  static constexpr std::size_t rows_in_round = 2048;

  struct Candidate {
    std::uint64_t hash = 0;
    std::size_t count = 0;
    std::size_t stream = 0;
    Bytes cells;
  };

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
    share_.set(best.count > 1 ? static_cast<double>(best.count) / static_cast<double>(rows_) : 0);
    if (rows_ < rows_in_round) return;
    for (Candidate& candidate : candidates_) candidate.count = 0;
    rows_ = 0;
    is_first_round_ = false;
  }

  const Plan& plan_;
  std::array<Candidate, 16> candidates_{};
  std::size_t rows_ = 0;
  bool is_first_round_ = true;
  PublishedText key_;
  Published<double> share_;
};

}  // namespace weir
