#include "runtime/metrics/measures.hpp"

#include <span>
#include <utility>

#include "types/text.hpp"

namespace weir {
namespace {

void shorten(std::string& text) {
  const std::string_view start = start_of_text(text, 100);
  if (start.size() < text.size()) text.replace(start.size(), std::string::npos, "...");
}

}  // namespace

std::uint64_t Histogram::count() const noexcept {
  std::uint64_t count = 0;
  for (const Bucket& bucket : buckets_) count += bucket.count.get();
  return count;
}

std::int64_t Histogram::quantile(double share) const noexcept {
  const double wanted = std::min(share, 1.0) * static_cast<double>(count());
  std::uint64_t seen = 0;
  for (const Bucket& bucket : buckets_) {
    seen += bucket.count.get();
    if (seen > 0 && static_cast<double>(seen) >= wanted) return bucket.highest.get();
  }
  return 0;
}

Quantiles Histogram::quantiles() const noexcept {
  Quantiles result;
  result.count = count();
  if (result.count == 0) return result;
  for (const Bucket& bucket : buckets_) result.sum_seconds += bucket.sum.get() * 1e-9;
  // Numbers that are added meanwhile may not put the quantiles out of order.
  Duration floor{};
  for (const auto& [share, to] :
       {std::pair{0.5, &result.p50}, {0.9, &result.p90}, {0.99, &result.p99}, {1, &result.max}}) {
    *to = floor = std::max(floor, Duration(quantile(share)));
  }
  return result;
}

double Histogram::share_within(std::int64_t limit) const noexcept {
  double within = 0;
  for (const Bucket& bucket : buckets_) {
    const std::int64_t lowest = bucket.lowest.get();
    if (bucket.count.get() == 0 || lowest > limit) continue;
    const auto covered = static_cast<double>(std::min(limit, bucket.highest.get()) - lowest) + 1;
    within +=
        static_cast<double>(bucket.count.get()) * covered / (static_cast<double>(bucket.highest.get() - lowest) + 1);
  }
  return count() == 0 ? 1 : within / static_cast<double>(count());
}

void KeySamples::add(std::string key) {
  const std::size_t size = size_.load(std::memory_order_relaxed);
  shorten(key);
  if (is_full() || std::ranges::count(std::span(keys_).first(size), key) > 0) return;
  keys_[size] = std::move(key);
  size_.store(size + 1, std::memory_order_release);
}

void PublishedText::set(std::string text) {
  shorten(text);
  if (text == get()) return;
  ++version_;
  size_ = text.size();
  std::ranges::copy(text, text_.begin());
  ++version_;
}

std::string PublishedText::get() const {
  const std::uint64_t version = version_;
  std::string text(size_, ' ');
  for (std::size_t at = 0; at < text.size(); ++at) text[at] = text_[at];
  return version % 2 == 0 && version == version_ ? text : std::string();
}

}  // namespace weir
