#pragma once

#include <hiredis.h>

#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <weir/value.hpp>

namespace weir::redis {

/// Where a server is and how to log in, from `redis://user:password@host:port/database?prefix=text`.
struct Address {
  /// `place` names what uses it, for messages. Throws `Error`.
  Address(std::string_view url, std::string its_place);

  std::string place;
  std::string host;
  std::uint16_t port = 6379;
  std::string user;
  std::string password;
  std::string database;
  /// What the names of dedup keys begin with.
  std::string prefix = "weir:dedup:";
};

using Reply = std::unique_ptr<redisReply, void (*)(void*)>;

[[nodiscard]] inline std::string_view text_of(const redisReply& reply) noexcept {
  return {reply.str, reply.str == nullptr ? 0 : static_cast<std::size_t>(reply.len)};
}
[[nodiscard]] inline std::span<redisReply* const> elements_of(const redisReply& reply) noexcept {
  return {reply.element, reply.elements};
}
/// The first word of an error reply, such as "WRONGTYPE". Empty for any other reply.
[[nodiscard]] std::string_view error_code_of(const redisReply& reply) noexcept;

/// A blocking connection that pipelines its commands. One thread at a time uses it. A call throws `Outage` for a
/// failure that may pass and `Error` for any other, and the connection is of no use after either.
class Connection {
 public:
  /// The address outlives it.
  Connection(const Address& address, Duration timeout);

  /// Queues a command.
  void send(std::span<const std::string_view> words);
  void send(std::initializer_list<std::string_view> words) { send(std::span(words)); }
  /// Writes out the queued commands, which then have `timeout` for all their replies, and gives the next reply.
  /// That may be an error, but none that will pass.
  [[nodiscard]] Reply receive();
  /// Throws `Error` unless the reply is of this type.
  void expect(const redisReply& reply, int type) const;

 private:
  void log_in();
  void flush();
  void wait_until(short ready_for) const;
  [[noreturn]] void refuse(std::string_view cause_and_way_out) const;

  const Address& address_;
  Duration timeout_;
  std::unique_ptr<redisContext, void (*)(redisContext*)> context_;
  std::string queued_;
  std::chrono::steady_clock::time_point sent_;
};

}  // namespace weir::redis
