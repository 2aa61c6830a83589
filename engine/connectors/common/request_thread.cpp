#include "connectors/common/request_thread.hpp"

#include <utility>

namespace weir {
namespace {

/// Leaves the retries.
struct Closing : std::exception {};

}  // namespace

RequestThread::RequestThread(Retry retry, const EngineContext& context, std::function<void(Number)> serve,
                             std::function<void()> disconnect)
    : retry_(std::move(retry)),
      context_(context),
      serve_(std::move(serve)),
      disconnect_(std::move(disconnect)),
      thread_([this] { run(); }) {}

RequestThread::~RequestThread() {
  is_closing_ = true;
  submit();
  thread_.join();
}

void RequestThread::run_here(const std::function<void()>& attempt) {
  retry_.run([&] {
    if (is_closing_) throw Closing();
    try {
      attempt();
    } catch (const Outage&) {
      if (is_closing_) throw Closing();
      failures_.add(1);
      disconnect_();
      throw;
    }
  });
}

void RequestThread::submit() noexcept {
  ++submitted_;
  submitted_.notify_one();
}

void RequestThread::check(Number request) const {
  if (served_ == request) std::rethrow_exception(error_);
}

void RequestThread::run() noexcept {
  for (Number request = 0; !has_failed_; ++request) {
    submitted_.wait(request);
    try {
      run_here([&] { serve_(request); });
      served_ = request + 1;
    } catch (...) {
      error_ = std::current_exception();
      has_failed_ = true;
    }
    if (!is_closing_) context_.wake();
  }
}

}  // namespace weir
