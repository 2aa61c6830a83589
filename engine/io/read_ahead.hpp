#pragma once

#include <functional>
#include <memory>

#include "runtime/reader.hpp"

namespace weir {

/// Makes a reader's claims on a thread of its own, a few chunks ahead of the workers. A worker's claim then only takes
/// a chunk from a ring, and decoding and settling stay with that worker.
/// The thread starts with the first decoder. It calls `wake` when a claim that found nothing is worth another try.
[[nodiscard]] std::unique_ptr<Reader> read_ahead(std::unique_ptr<Reader> reader, std::function<void()> wake);

}  // namespace weir
