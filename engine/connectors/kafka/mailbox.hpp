#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <utility>

#include "connectors/kafka/offset_store.hpp"
#include "runtime/topics.hpp"

namespace weir::kafka {

/// What the engine and the thread that talks to the group tell each other. Any thread may use it.
class Mailbox {
 public:
  struct News {
    Membership::Change change = Membership::Change::none;
    /// With `assigned`: of the slots that this process owns.
    Points starts{};
  };

  struct Requests {
    Points commits;
    bool releases = false;
    bool closes = false;
  };

  void tell(News news) {
    const std::scoped_lock lock(mutex_);
    news_.push_back(std::move(news));
    has_news_ = true;
  }

  /// Takes no lock while there is none.
  [[nodiscard]] News take_news() {
    if (!has_news_) return {};
    const std::scoped_lock lock(mutex_);
    News news = std::move(news_.front());
    news_.pop_front();
    has_news_ = !news_.empty();
    // What has come so far is of the assignment before.
    if (news.change == Membership::Change::assigned) requests_.commits.clear();
    return news;
  }

  void request_commit(const Points& points, bool releases) {
    const std::scoped_lock lock(mutex_);
    for (const auto& [slot, point] : points) requests_.commits[slot] = point;
    requests_.releases = requests_.releases || releases;
  }

  void request_close() {
    const std::scoped_lock lock(mutex_);
    requests_.closes = true;
  }

  [[nodiscard]] Requests take_requests() {
    const std::scoped_lock lock(mutex_);
    if (!news_.empty() && news_.front().change == Membership::Change::assigned) requests_.commits.clear();
    return std::exchange(requests_, {{}, false, requests_.closes});
  }

 private:
  std::mutex mutex_;
  std::deque<News> news_;
  std::atomic<bool> has_news_{false};
  Requests requests_;
};

}  // namespace weir::kafka
