#include "state/key.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace weir {

std::uint64_t hash_long_key(std::string_view key) noexcept { return XXH3_64bits(key.data(), key.size()); }

}  // namespace weir
