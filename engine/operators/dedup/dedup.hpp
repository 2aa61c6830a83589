#pragma once

#include <array>
#include <cstdint>

#include "operators/context.hpp"
#include "operators/join/frame_codec.hpp"
#include "operators/operator.hpp"
#include "plan/physical/physical_plan.hpp"
#include "state/key_batch.hpp"

namespace weir {

/// Of the joined rows that agree in a key, keeps the earliest in each window. It passes them on when the join says that
/// no more rows with their join keys will come.
class Dedup final : public Operator {
 public:
  Dedup(const DedupPlan& plan, const OperatorContext& context);
  ~Dedup() override;

  [[nodiscard]] bool is_ready() const override { return !is_passing_on_; }
  void push(const Batch& batch) override;
  bool work(Work& budget) override;
  void report(HeldState& state) const override { state.dedup_bytes += account_.bytes(); }

 private:
  /// A copy of a row follows it. The masks of one key's candidates share no bit.
  struct Candidate {
    Candidate* next;
    /// The windows in which it is the earliest so far.
    std::uint64_t mask;
    std::size_t size_bytes;

    [[nodiscard]] char* copy() noexcept { return reinterpret_cast<char*>(this + 1); }
  };

  void offer(Candidate*& first, std::string_view copy, std::uint64_t mask);
  [[nodiscard]] bool is_earlier(const char* copy, const char* other) const noexcept;
  void emit_some();
  void drop(KeyMap::Item* key) noexcept;

  const DedupPlan& plan_;
  Account account_;
  Evaluator evaluator_;
  FrameCodec codec_;
  KeyBatch keys_;
  PackedRows copies_;
  /// Each key's first candidate.
  KeyMap candidates_;

  Step step_;
  bool is_passing_on_ = false;
  /// The keys before this one have been passed on.
  KeyMap::Item* next_key_ = nullptr;
  JoinedRows rows_;
  std::array<std::uint64_t, batch_rows> masks_;
};

}  // namespace weir
