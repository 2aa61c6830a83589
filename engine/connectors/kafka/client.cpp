#include "connectors/kafka/client.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>
#include <weir/error.hpp>

#include "plan/url.hpp"
#include "types/utf8.hpp"

namespace weir::kafka {
namespace {

constexpr int longest_timeout_ms = 8000;
/// As syslog counts.
constexpr int error_level = 3;
/// 2.6.1. Earlier releases send SCRAM's nonce twice, which Kafka 4 answers as it does a wrong password.
constexpr int first_version_with_right_scram = 0x020601FF;
constexpr const char* way_to_topic = "Check the topic's name, or create it";

using ErrorText = std::array<char, 512>;

/// An option that weir's guarantees rest on.
struct FixedOption {
  std::string_view name;
  std::string_view value;
  std::string_view reason;
};

constexpr std::array<FixedOption, 6> fixed_options{{
    {"enable.auto.commit", "false", "weir commits an offset once its results are delivered"},
    {"enable.auto.offset.store", "false", "weir commits an offset once its results are delivered"},
    {"enable.partition.eof", "true", "weir must know when a partition is caught up"},
    {"partition.assignment.strategy", "range", "only \"range\" keeps the partitions of joined topics together"},
    {"group.id", "", "the group is named by kafka.group"},
    {"transactional.id", "", "weir writes no transactions"},
}};

bool is_secret(std::string_view option) {
  constexpr std::array<std::string_view, 5> words{"password", "secret", "key.pem", "jaas", "oauthbearer.config"};
  return std::ranges::any_of(words, [&](std::string_view word) { return option.find(word) != std::string_view::npos; });
}

/// Empty for an error that may pass.
std::string_view way_out_of(rd_kafka_resp_err_t code) noexcept {
  switch (code) {
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION: return way_to_topic;
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED: return "Grant this user access";
    case RD_KAFKA_RESP_ERR_INVALID_GROUP_ID:
    case RD_KAFKA_RESP_ERR_INCONSISTENT_GROUP_PROTOCOL: return "Give the pipeline a group of its own";
    case RD_KAFKA_RESP_ERR_INVALID_SESSION_TIMEOUT: return "Set session.timeout.ms in kafka.options";
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
      return "Raise message.max.bytes in kafka.options, and max.message.bytes on the topic";
    case RD_KAFKA_RESP_ERR__BAD_COMPRESSION:
    case RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED: return "Write the topic in a form that this librdkafka reads";
    default: return {};
  }
}

}  // namespace

bool is_unknown_topic(rd_kafka_resp_err_t code) noexcept {
  return code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART || code == RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC ||
         code == RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION;
}

Client::Client(const KafkaSpec& spec, const Role& role, Duration retry_for, const EngineContext& context)
    : context_(context), role_(role), retry_for_(retry_for), place_(role.user) {
  std::unique_ptr<rd_kafka_conf_t, Destroyer<rd_kafka_conf_destroy>> conf(rd_kafka_conf_new());
  rd_kafka_conf_set_opaque(conf.get(), this);
  rd_kafka_conf_set_log_cb(conf.get(), take_log);
  const bool produces = role.type == RD_KAFKA_PRODUCER;
  rd_kafka_conf_set_events(conf.get(),
                           RD_KAFKA_EVENT_ERROR | (produces ? RD_KAFKA_EVENT_DR : RD_KAFKA_EVENT_REBALANCE));
  try {
    configure(conf.get(), spec, role);
  } catch (const Error& error) {
    throw Error(error.kind(), place_ + ": " + redacted(error.what()));
  }
  place_ += fmt::format(" (Kafka at {})", without_secrets(with_variables(spec.brokers)));

  ErrorText text{};
  handle_.reset(rd_kafka_new(role.type, conf.get(), text.data(), text.size()));
  if (!handle_) {
    throw Error(ErrorKind::pipeline, fmt::format("{}: {}. Mend kafka.options.", place_, redacted(text.data())));
  }
  static_cast<void>(conf.release());  // The handle has taken it.
  const bool has_group = role.defaults.contains("group.id");
  if (has_group) rd_kafka_poll_set_consumer(get());
  events_.reset(has_group ? rd_kafka_queue_get_consumer(get()) : rd_kafka_queue_get_main(get()));
}

void Client::configure(rd_kafka_conf_t* conf, const KafkaSpec& spec, const Role& role) {
  const auto set = [&](const std::string& name, const std::string& value) {
    ErrorText text{};
    if (rd_kafka_conf_set(conf, name.c_str(), value.c_str(), text.data(), text.size()) == RD_KAFKA_CONF_OK) return;
    throw Error(ErrorKind::pipeline, fmt::format("kafka.options: {}. See librdkafka's CONFIGURATION.md.", text.data()));
  };
  set("bootstrap.servers", with_variables(spec.brokers));
  set("client.id", "weir");
  set("log.thread.name", "false");
  set("reconnect.backoff.max.ms", "1000");
  set("socket.nagle.disable", "true");
  // A connection that has gone silent is made anew well within the usual `retry_for`.
  set("socket.timeout.ms", "15000");
  for (const auto& [name, value] : role.defaults) set(name, value);

  for (const auto& [name, written] : spec.options) {
    const std::string value = with_variables(written);
    if (is_secret(name) && !value.empty()) secrets_.push_back(value);
    const auto* fixed = std::ranges::find(fixed_options, name, &FixedOption::name);
    if (fixed == fixed_options.end()) {
      // The fetcher resets offsets itself, so that it can say what was skipped.
      if (name != "auto.offset.reset") set(name, value);
    } else if (value != (name == "group.id" ? spec.group : fixed->value)) {
      throw Error(ErrorKind::pipeline,
                  fmt::format("kafka.options sets {}, but {}. Remove it.", quoted_excerpt(name), fixed->reason));
    }
  }
}

// Whoever has joined a group leaves it first, with a limit on the wait.
void Client::destroy(rd_kafka_t* handle) noexcept {
  rd_kafka_destroy_flags(handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}

void Client::take_log(const rd_kafka_t* handle, int level, const char* facility, const char* text) noexcept {
  if (handle == nullptr) return;
  Client& client = *static_cast<Client*>(rd_kafka_opaque(handle));
  try {
    std::string message = client.redacted(text);
    client.log(LogLevel::debug, fmt::format("librdkafka: {}: {}", facility, message));
    if (level > error_level) return;
    const std::scoped_lock lock(client.mutex_);
    client.last_complaint_ = std::move(message);
  } catch (...) {
    // Nothing may be thrown through librdkafka, and only a line of the log is lost.
  }
}

std::string Client::redacted(std::string text) const {
  constexpr std::string_view mask = "***";
  for (const std::string& secret : secrets_) {
    for (std::size_t at = 0; (at = text.find(secret, at)) != std::string::npos; at += mask.size()) {
      text.replace(at, secret.size(), mask);
    }
  }
  return text;
}

void Client::log(LogLevel level, std::string_view message) const {
  context_.log(level, fmt::format("{}: {}", place_, message));
}

std::string Client::text_of_setting(const char* name) const {
  std::array<char, 64> text{};
  std::size_t size = text.size();
  rd_kafka_conf_get(rd_kafka_conf(get()), name, text.data(), &size);
  return text.data();
}

std::int64_t Client::setting(const char* name) const {
  return std::strtoll(text_of_setting(name).c_str(), nullptr, 10);
}

Event Client::next_event(std::chrono::milliseconds timeout) {
  Event event(rd_kafka_queue_poll(events(), static_cast<int>(timeout.count())));
  if (rd_kafka_event_type(event.get()) != RD_KAFKA_EVENT_ERROR) return event;
  const std::string text = redacted(rd_kafka_event_error_string(event.get()));
  if (rd_kafka_event_error_is_fatal(event.get()) != 0) {
    throw Error(ErrorKind::io, fmt::format("{}: {}. Check the brokers, and run again.", place_, text));
  }
  log(LogLevel::debug, "librdkafka: " + text);
  fail_if_final(rd_kafka_event_error(event.get()));
  return event;
}

TopicHandle Client::open_topic(const std::string& name) const {
  TopicHandle topic(rd_kafka_topic_new(get(), name.c_str(), nullptr));
  if (topic) return topic;
  throw Error(ErrorKind::pipeline, fmt::format("{}: {}. Check the topic's name and kafka.options.", place_,
                                               rd_kafka_err2str(rd_kafka_last_error())));
}

std::size_t Client::count_partitions(rd_kafka_topic_t* topic) {
  const rd_kafka_metadata_t* answer = nullptr;
  if (const auto code = rd_kafka_metadata(get(), 0, topic, &answer, timeout_ms())) fail(code);
  const std::unique_ptr<const rd_kafka_metadata_t, Destroyer<rd_kafka_metadata_destroy>> metadata(answer);
  if (metadata->topic_cnt != 1) fail(RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC);
  if (metadata->topics->err != RD_KAFKA_RESP_ERR_NO_ERROR) fail(metadata->topics->err);
  if (metadata->topics->partition_cnt == 0) fail(RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE);
  return static_cast<std::size_t>(metadata->topics->partition_cnt);
}

std::size_t Client::await_topic(rd_kafka_topic_t* topic) {
  std::size_t partitions = 0;
  make_retry().run([&] {
    try {
      partitions = count_partitions(topic);
    } catch (const Outage&) {
      fail_if_login_is_refused();
      throw;
    }
  });
  return partitions;
}

void Client::fail_if_login_is_refused() {
  while (const Event event = next_event({})) {
    if (rd_kafka_event_error(event.get()) != RD_KAFKA_RESP_ERR__AUTHENTICATION) continue;
    const std::string cause = redacted(rd_kafka_event_error_string(event.get()));
    // A connection that breaks during the login has the same code, with one of librdkafka's own errors as its cause.
    if (cause.find("Local: ") != std::string::npos) continue;
    std::string message = fmt::format(
        "{}: the login was refused: {}. Check sasl.mechanism, sasl.username and "
        "sasl.password in kafka.options.",
        place_, cause);
    if (text_of_setting("sasl.mechanisms").starts_with("SCRAM") &&
        rd_kafka_version() < first_version_with_right_scram) {
      message += fmt::format(
          " Kafka 4 refuses every SCRAM login from librdkafka before 2.6.1, and this is {}: install "
          "a later one, or use another mechanism.",
          rd_kafka_version_str());
    }
    throw Error(ErrorKind::io, message);
  }
}

void Client::fail_if_final(rd_kafka_resp_err_t code) const {
  const std::string_view way_out = way_out_of(code);
  if (!way_out.empty()) throw Error(ErrorKind::io, fmt::format("{}: {}. {}.", place_, describe(code), way_out));
}

void Client::fail(rd_kafka_resp_err_t code) {
  fail_if_final(code);
  if (code == RD_KAFKA_RESP_ERR__TIMED_OUT) timeout_ms_ = std::min(2 * timeout_ms_, longest_timeout_ms);
  if (is_unknown_topic(code)) throw Outage(describe(code), way_to_topic);
  throw Outage(describe(code));
}

std::string Client::describe(rd_kafka_resp_err_t code) const {
  const bool is_unanswered = code == RD_KAFKA_RESP_ERR__TIMED_OUT || code == RD_KAFKA_RESP_ERR__TRANSPORT ||
                             code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN || code == RD_KAFKA_RESP_ERR__WAIT_COORD;
  if (!is_unanswered) return rd_kafka_err2str(code);
  const std::scoped_lock lock(mutex_);
  return last_complaint_.empty() ? "the brokers do not answer" : "the brokers do not answer: " + last_complaint_;
}

}  // namespace weir::kafka
