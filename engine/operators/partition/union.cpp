#include <algorithm>
#include <deque>
#include <optional>

#include "operators/make_operator.hpp"

namespace weir {
namespace {

/// A port that has brought a turn's watermark takes nothing of the next turn until all have. So whatever follows sees
/// the turns one after the other.
class Union final : public Operator {
 public:
  explicit Union(const UnionPlan& plan) : delay_(plan.delay) {
    while (ports_.size() < plan.ports) ports_.emplace_back(*this);
  }

  Operator& port(std::size_t number) override { return ports_[number]; }
  void push(const Batch& batch) override { emit(batch); }

  bool work(Work& budget) override {
    while (work_outputs(budget)) {
      if (!std::ranges::all_of(ports_, [](const Port& port) { return port.arrived.has_value(); })) return true;
      watermark_ = *ports_.front().arrived;
      std::int64_t& lowest = watermark_.frontier.watermark;
      for (Port& port : ports_)
        lowest = std::min(lowest, std::exchange(port.arrived, std::exchange(port.next, {}))->frontier.watermark);
      if (lowest != start_of_time && lowest != end_of_time) lowest -= delay_;
      forward(watermark_);
      // It lets the other ports go on.
      --budget;
    }
    return false;
  }

 private:
  struct Port final : Operator {
    explicit Port(Union& its_union) noexcept : all(its_union) {}

    [[nodiscard]] bool is_ready() const override { return !batch && all.is_ready(); }
    /// Another port may have had a row since this one was asked.
    void push(const Batch& pushed) override {
      if (!arrived && all.is_ready()) return all.push(pushed);
      batch = pushed;
    }
    void advance(const Watermark& watermark) override { (arrived ? next : arrived) = Watermark{watermark.frontier}; }

    bool work(Work& budget) override {
      const bool is_idle = all.work(budget);
      if (!batch) return is_idle && !next;
      if (arrived || !all.is_ready()) return false;
      all.push(*std::exchange(batch, std::nullopt));
      --budget;
      return all.work(budget);
    }

    Union& all;
    std::optional<Batch> batch;
    std::optional<Watermark> arrived;
    /// Of a turn with no rows behind that.
    std::optional<Watermark> next;
  };

  std::int64_t delay_;
  std::deque<Port> ports_;
  Watermark watermark_;
};

}  // namespace

std::unique_ptr<Operator> make_operator(const UnionPlan& plan, const OperatorContext& /*context*/) {
  return std::make_unique<Union>(plan);
}

}  // namespace weir
