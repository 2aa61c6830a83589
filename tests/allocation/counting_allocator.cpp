#include "allocation/counting_allocator.hpp"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <new>

namespace {
std::atomic<std::uint64_t> count{0};
}  // namespace

std::uint64_t weir::test::allocations() noexcept { return count.load(); }

#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define WEIR_SANITIZED
#endif
#endif

#if defined(WEIR_SANITIZED) || defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)

// A sanitizer brings its own operator new, and calls this for each allocation, malloc's too.
extern "C" void __sanitizer_malloc_hook(const volatile void* /*memory*/, std::size_t /*size*/) { ++count; }

#else

// The array and nothrow forms call these.
void* operator new(std::size_t size, std::align_val_t alignment) {
  ++count;
  void* memory = nullptr;
  const std::size_t boundary = std::max(static_cast<std::size_t>(alignment), alignof(std::max_align_t));
  if (posix_memalign(&memory, boundary, std::max<std::size_t>(size, 1)) != 0) throw std::bad_alloc();
  return memory;
}
void* operator new(std::size_t size) { return operator new(size, std::align_val_t{alignof(std::max_align_t)}); }

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/, std::align_val_t /*alignment*/) noexcept { std::free(memory); }

#endif
