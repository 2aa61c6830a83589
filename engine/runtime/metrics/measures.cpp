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

Quantiles Histogram::quantiles() const noexcept {
  Quantiles result;
  for (const Counter& bucket : buckets_) result.count += bucket.get();
  result.sum_seconds = sum_seconds_.get();
  result.max = max_.get();
  std::size_t bucket = 0;
  std::uint64_t below = 0;
  for (const auto& [percent, quantile] : {std::pair{50U, &result.p50}, {90U, &result.p90}, {99U, &result.p99}}) {
    const std::uint64_t rank = ((result.count * percent) + 99) / 100;
    for (; bucket + 1 < buckets_.size() && below + buckets_[bucket].get() < rank; ++bucket)
      below += buckets_[bucket].get();
    const std::size_t shift = std::max<std::size_t>(bucket >> precision, 1) - 1;
    const std::uint64_t middle = ((bucket - (shift << precision)) << shift) + ((std::uint64_t{1} << shift) / 2);
    *quantile = std::min(Duration(middle), result.max);
  }
  return result;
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
