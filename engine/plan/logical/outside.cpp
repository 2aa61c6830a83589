#include "plan/logical/outside.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <tuple>
#include <weir/error.hpp>

#include "plan/url.hpp"

namespace weir {
namespace {

bool is_topic_name(std::string_view name) {
  constexpr std::size_t longest = 249;
  const auto is_allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '_' || letter == '-';
  };
  return name.size() <= longest && name != "." && name != ".." && std::ranges::all_of(name, is_allowed);
}

/// With something in place of each variable that would do for any part of a URL.
std::string with_stand_ins(std::string url) {
  for (std::size_t start = url.find("${"); start != std::string::npos; start = url.find("${", start)) {
    const std::size_t end = url.find('}', start);
    if (end == std::string::npos) break;
    url.replace(start, end + 1 - start, "1");
  }
  return url;
}

}  // namespace

void refuse_two_ends(std::initializer_list<std::pair<std::string_view, bool>> ends, const Place& part) {
  std::string_view first;
  for (const auto& [key, is_set] : ends) {
    if (!is_set) continue;
    if (!first.empty()) part.at(key).refuse(fmt::format("this takes the place of `{}`. Remove one of the two.", first));
    first = key;
  }
}

void check_topic(const KafkaSpec& kafka, Format format, const Place& part) {
  const Place place = part.at("kafka");
  if (without_outer_spaces(kafka.brokers).empty()) {
    place.refuse("`brokers` is missing. Add it, as in brokers = \"localhost:9092\".");
  }
  if (kafka.brokers.find('@') != std::string::npos) {
    place.at("brokers").refuse(
        "this takes only host:port. Put the login into `options`, as \"sasl.username\" and \"sasl.password\".");
  }
  if (kafka.topic.empty()) place.refuse("`topic` is missing. Add it, as in topic = \"orders\".");
  if (!is_topic_name(kafka.topic)) {
    place.at("topic").refuse("this is not the name of one topic. Use up to 249 letters, digits, '.', '_' and '-'.");
  }
  if (format == Format::weir) part.at("format").refuse("a message holds one row, as text. Use \"jsonl\" or \"csv\".");
}

std::string checked_scheme(std::string_view url, const std::vector<std::string>& schemes, const Place& place) {
  if (url.starts_with("${")) return {};
  std::vector<std::string> starts;
  for (const std::string& scheme : schemes) starts.push_back(scheme + (scheme == "sqlite" ? ":" : "://"));
  const std::string way_out = fmt::format("Give a URL that starts with {}", list_of(starts, "or"));
  if (url.empty()) place.refuse("this is missing. " + way_out);
  std::string scheme = scheme_of(url);
  if (std::ranges::find(schemes, scheme) == schemes.end()) {
    // What comes before a lone colon may be a user's name.
    const bool is_scheme = scheme == "sqlite" || (!scheme.empty() && url.substr(scheme.size()).starts_with("://"));
    place.refuse(is_scheme ? fmt::format("the scheme {} is not one that works here. {}", in_quotes(scheme), way_out)
                           : "this has no known scheme. " + way_out);
  }
  try {
    std::ignore = Url::parse(with_stand_ins(std::string(url)));
  } catch (const Error& error) {
    place.refuse(error.what());
  }
  return scheme;
}

}  // namespace weir
