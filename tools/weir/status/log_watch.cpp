#include "status/log_watch.hpp"

#include <algorithm>

namespace weir::cli {

void LogWatch::hear(std::string_view message) {
  const std::scoped_lock lock(mutex_);
  if (message.starts_with("trace ")) {
    has_traced_ = true;
    return;
  }
  // The address and the cause are left behind, since no answer of the status server may name a server.
  const std::size_t address = message.find("\" (");
  if (address == std::string_view::npos) return;
  const std::string_view part = message.substr(0, address + 1);
  if (message.ends_with(": it answers again.")) {
    const auto warning = std::ranges::find(unanswered_, part, &Warning::part);
    if (warning != unanswered_.end()) unanswered_.erase(warning);
  } else if (message.find(". Trying again for up to ") != std::string_view::npos) {
    unanswered_.push_back({std::string(part), std::chrono::steady_clock::now()});
  } else if (part.starts_with("group ")) {
    if (message.find("): it is rebalancing") != std::string_view::npos) is_rebalancing_ = true;
    if (message.find("): this process ") != std::string_view::npos) is_rebalancing_ = false;
  }
}

std::vector<OpenOutage> LogWatch::outages() const {
  const std::scoped_lock lock(mutex_);
  std::vector<OpenOutage> outages;
  for (const Warning& warning : unanswered_) {
    if (std::ranges::find(outages, warning.part, &OpenOutage::part) != outages.end()) continue;
    outages.push_back({warning.part, seconds_of(std::chrono::steady_clock::now() - warning.time)});
  }
  return outages;
}

bool LogWatch::is_rebalancing() const {
  const std::scoped_lock lock(mutex_);
  return is_rebalancing_;
}

bool LogWatch::has_traced() const {
  const std::scoped_lock lock(mutex_);
  return has_traced_;
}

}  // namespace weir::cli
