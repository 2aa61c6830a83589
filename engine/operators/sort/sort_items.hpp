#pragma once

#include <algorithm>
#include <vector>

#include "state/key_map.hpp"

namespace weir {

/// Puts a map's items in the order of `time_of`, which they lose when they are restored from several shards.
template <typename TimeOf>
void sort_items(KeyMap& map, TimeOf time_of) {
  std::vector<KeyMap::Item*> items;
  for (KeyMap::Item* item = map.oldest(); item != nullptr; item = item->newer) items.push_back(item);
  std::sort(items.begin(), items.end(),
            [&](KeyMap::Item* left, KeyMap::Item* right) { return time_of(*left) < time_of(*right); });
  for (KeyMap::Item* item : items) map.make_newest(item);
}

}  // namespace weir
