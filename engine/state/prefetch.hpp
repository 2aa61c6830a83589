#pragma once

#include <cstddef>
#include <cstdint>

#include "state/counter.hpp"

namespace weir {

/// How many rows ahead a loop prefetches. Processors drop prefetches beyond about twenty in flight.
inline constexpr std::size_t prefetch_distance = 12;

inline void prefetch(const void* at) noexcept {
  __builtin_prefetch(at);
  // g++ takes a function that only prefetches for one without effect, and drops the calls to it.
  asm volatile("");
}

/// For one of many places that are appended to in turn.
inline void prefetch_next_lines(const void* at) noexcept {
  prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(at) + (2 * cache_line)));
}

/// For a pass through memory that is too short, or too often interrupted, for the processor to see it coming.
inline void prefetch_further_on(const void* at) noexcept {
  prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(at) + (6 * cache_line)));
}

}  // namespace weir
