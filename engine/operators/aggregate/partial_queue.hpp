#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory_resource>
#include <string_view>
#include <utility>

#include "operators/aggregate/folds.hpp"
#include "state/key_map.hpp"
#include "state/prefetch.hpp"
#include "state/saved.hpp"

namespace weir {

/// Partials of one kind, merged by key and queued by a window. The key fixes the window.
///
/// With a slide of one row, each partial has a window to itself, and they come in order. Such a one passes through a
/// ring, and never enters the map.
class PartialQueue {
 public:
  PartialQueue(Account& account, std::size_t totals_bytes)
      : totals_bytes_(totals_bytes),
        partials_(account, sizeof(KeyMap::Item*) + totals_bytes),
        in_order_(&account),
        stragglers_(&account) {}
  PartialQueue(const PartialQueue&) = delete;
  PartialQueue& operator=(const PartialQueue&) = delete;
  ~PartialQueue() { clear(); }

  [[nodiscard]] static Total* totals_of(KeyMap::Item& item) noexcept {
    return reinterpret_cast<Total*>(&next_of(item) + 1);
  }

  /// New ones are zero.
  [[nodiscard]] Total* find_or_insert(std::string_view key, std::uint32_t hash, std::int64_t window) {
    if (KeyMap::Item* item = partials_.find(key, hash)) return totals_of(*item);
    List& list = list_of(window);
    if (list.first == nullptr) {
      list = {partials_.make(key, hash), true};
      return totals_of(*list.first);
    }
    if (list.is_lone) {
      if (list.first->has_key(key)) return totals_of(*list.first);
      partials_.adopt(list.first);
      list.is_lone = false;
    }
    KeyMap::Item* item = partials_.insert(key, hash);
    next_of(*item) = std::exchange(list.first, item);
    return totals_of(*item);
  }

  /// `highest_int` if it is empty.
  [[nodiscard]] std::int64_t first_window() const noexcept {
    if (in_order_.empty()) return highest_int;
    return std::min(in_order_.front().window, stragglers_.empty() ? highest_int : stragglers_.begin()->first);
  }

  /// Those that share their window.
  [[nodiscard]] const KeyMap& partials() const noexcept { return partials_; }

  /// Hands each partial that is queued for a window before `window` to `take`, and drops it. A few at a time go to
  /// `foresee` first, so that their cache misses overlap.
  template <typename Foresee, typename Take>
  bool drain(std::int64_t window, Work& budget, Foresee foresee, Take take) {
    while (!in_order_.empty()) {
      const bool straggles = !stragglers_.empty() && stragglers_.begin()->first < in_order_.front().window;
      if ((straggles ? stragglers_.begin()->first : in_order_.front().window) >= window) break;
      if (in_order_.size() > prefetch_distance) partials_.prefetch_content(in_order_[prefetch_distance].list.first);
      for (List& list = straggles ? stragglers_.begin()->second : in_order_.front().list; list.first != nullptr;) {
        if (budget <= 0) return false;
        std::size_t count = 0;
        for (KeyMap::Item* item = list.first; partials_.is_large() && item != nullptr && count < prefetch_distance;
             item = next_of(*item), ++count) {
          partials_.prefetch_slot(item->hash);
          foresee(*item);
        }
        for (count = std::max<std::size_t>(count, 1); count > 0; --count, budget -= 4) {
          take(*list.first);
          KeyMap::Item* taken = std::exchange(list.first, next_of(*list.first));
          list.is_lone ? partials_.free(taken) : partials_.erase(taken);
        }
      }
      straggles ? static_cast<void>(stragglers_.erase(stragglers_.begin())) : in_order_.pop_front();
    }
    return true;
  }

  void save(Bytes& to) const {
    std::size_t count = partials_.size();
    each_list([&](std::int64_t, const List& list) { count += list.is_lone ? 1 : 0; });
    save_numbers(to, count);
    each_list([&](std::int64_t window, const List& list) {
      for (KeyMap::Item* item = list.first; item != nullptr; item = next_of(*item)) {
        save_numbers(to, window);
        save_text(to, item->key());
        save_text(to, {reinterpret_cast<const char*>(totals_of(*item)), totals_bytes_});
      }
    });
  }

  /// `place_of` gives the queue and the hash for a key.
  template <typename PlaceOf>
  static void restore(Saved& saved, PlaceOf place_of) {
    for (auto count = saved.number(); count > 0; --count) {
      const std::int64_t window = saved.number();
      const std::string_view key = saved.text();
      const auto [queue, hash] = place_of(key);
      saved.read_bytes(queue->find_or_insert(key, hash, window), queue->totals_bytes_);
    }
  }

  void clear() noexcept {
    each_list([this](std::int64_t, const List& list) {
      if (list.is_lone && list.first != nullptr) partials_.free(list.first);
    });
    in_order_.clear();
    stragglers_.clear();
    partials_.clear();
  }

 private:
  struct List {
    KeyMap::Item* first = nullptr;
    /// It has one partial, which is not in the map.
    bool is_lone = false;
  };

  struct Queued {
    std::int64_t window;
    List list;
  };

  static KeyMap::Item*& next_of(KeyMap::Item& item) noexcept { return item.payload<KeyMap::Item*>(); }

  List& list_of(std::int64_t window) {
    if (in_order_.empty() || in_order_.back().window < window) in_order_.push_back({window, {}});
    if (in_order_.back().window == window) return in_order_.back().list;
    const auto found = std::ranges::lower_bound(in_order_, window, {}, &Queued::window);
    return found->window == window ? found->list : stragglers_.try_emplace(stragglers_.end(), window)->second;
  }

  template <typename Visit>
  void each_list(Visit visit) const {
    for (const auto& [window, list] : in_order_) visit(window, list);
    for (const auto& [window, list] : stragglers_) visit(window, list);
  }

  std::size_t totals_bytes_;
  KeyMap partials_;
  /// The latest window is always here.
  std::pmr::deque<Queued> in_order_;
  /// The windows whose first partial came after that of a later one.
  std::pmr::map<std::int64_t, List> stragglers_;
};

}  // namespace weir
