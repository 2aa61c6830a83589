#include "connectors/redis/connection.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/time.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <new>
#include <system_error>
#include <utility>
#include <weir/error.hpp>
#include <weir/pipeline.hpp>

#include "connectors/common/retry.hpp"
#include "plan/url.hpp"
#include "types/text.hpp"
#include "types/utf8.hpp"

namespace weir::redis {
namespace {

constexpr Duration longest_wait = std::chrono::hours(1);

/// Before version 7, Redis puts the place in the script ahead of a command's error, as in
/// "ERR Error running script (call to f_1e6e): @user_script:9: @user_script: 9: -READONLY You can't write".
std::string_view without_script_place(std::string_view error) noexcept {
  constexpr std::string_view label = "@user_script:";
  const std::size_t place = error.rfind(label);
  if (place == std::string_view::npos || !error.starts_with("ERR Error running script")) return error;
  return error.substr(std::min(error.size(), error.find_first_not_of(" 0123456789:-", place + label.size())));
}

/// The server is starting, full, busy or being replaced by another.
bool may_pass(std::string_view error) noexcept {
  constexpr std::array<std::string_view, 8> codes{"LOADING",  "BUSY",     "OOM",        "MISCONF",
                                                  "READONLY", "TRYAGAIN", "MASTERDOWN", "NOREPLICAS"};
  return std::ranges::count(codes, error.substr(0, error.find(' '))) > 0 ||
         error.starts_with("ERR max number of clients");
}

redisContext* connect(const Address& address, Duration timeout) {
  const auto microseconds = std::chrono::ceil<std::chrono::microseconds>(std::min(timeout, longest_wait)).count();
  const timeval limit{microseconds / 1'000'000, microseconds % 1'000'000};
  redisContext* context = redisConnectWithTimeout(address.host.c_str(), address.port, limit);
  if (context == nullptr) throw std::bad_alloc();
  return context;
}

}  // namespace

Address::Address(std::string_view url, std::string its_place) : place(std::move(its_place)) {
  const auto refuse = [this](std::string_view cause) {
    throw Error(ErrorKind::pipeline,
                fmt::format("{}: the URL {}. Write it as in redis://:${{PASSWORD}}@host:6379/0.", place, cause));
  };
  Url parsed = Url::parse(url);
  host = parsed.host;
  port = parsed.port.value_or(port);
  user = parsed.user;
  password = parsed.password;
  // As for redis-cli, a single word before the @ is the password.
  if (password.empty()) std::swap(user, password);
  database = parsed.path;
  if (auto parameter = parsed.parameters.extract("prefix")) prefix = parameter.mapped();

  if (host.empty()) refuse("names no host");
  if (!std::ranges::all_of(database, is_digit)) refuse("has no database number after its host");
  if (!parsed.parameters.empty()) refuse("has a parameter other than `prefix`");
}

std::string_view error_code_of(const redisReply& reply) noexcept {
  return reply.type == REDIS_REPLY_ERROR ? text_of(reply).substr(0, text_of(reply).find(' ')) : "";
}

Connection::Connection(const Address& address, Duration timeout)
    : address_(address), timeout_(timeout), context_(connect(address, timeout), redisFree) {
  if (context_->err != 0) throw Outage(fmt::format("cannot connect: {}", context_->errstr));
  log_in();
}

void Connection::log_in() {
  if (!address_.password.empty()) {
    address_.user.empty() ? send({"AUTH", address_.password}) : send({"AUTH", address_.user, address_.password});
    // The reply is not shown, because a server may repeat the command in it.
    if (receive()->type == REDIS_REPLY_ERROR) refuse("the server refused the user or password. Check them in the URL.");
  }
  if (!address_.database.empty()) {
    send({"SELECT", address_.database});
    expect(*receive(), REDIS_REPLY_STATUS);
  }
  send({"PING"});
  if (const Reply reply = receive(); error_code_of(*reply) != "NOPERM") expect(*reply, REDIS_REPLY_STATUS);
}

// hiredis would write with `write`, which raises SIGPIPE on a broken socket. So it only connects and reads.
void Connection::send(std::span<const std::string_view> words) {
  queued_.append("*").append(std::to_string(words.size())).append("\r\n");
  for (const std::string_view word : words) {
    queued_.append("$").append(std::to_string(word.size())).append("\r\n").append(word).append("\r\n");
  }
}

void Connection::flush() {
  sent_ = std::chrono::steady_clock::now();
  for (std::string_view rest = queued_; !rest.empty();) {
    const ssize_t written = ::send(context_->fd, rest.data(), rest.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (written >= 0) {
      rest.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {
      wait_until(POLLOUT);
    } else if (errno != EINTR) {
      throw Outage("the connection broke: " + std::generic_category().message(errno));
    }
  }
  queued_.clear();
}

void Connection::wait_until(short ready_for) const {
  for (;;) {
    const Duration left = std::clamp(timeout_ - (std::chrono::steady_clock::now() - sent_), Duration(), longest_wait);
    pollfd wanted{context_->fd, ready_for, 0};
    if (::poll(&wanted, 1, static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(left).count())) > 0) return;
    if (left == Duration()) throw Outage("the request timed out after " + format_duration(timeout_));
  }
}

Reply Connection::receive() {
  if (!queued_.empty()) flush();
  for (;;) {
    void* next = nullptr;
    if (redisGetReplyFromReader(context_.get(), &next) != REDIS_OK) {
      refuse("the server does not speak the Redis protocol. Check the host and port, and that it needs no TLS.");
    }
    if (next != nullptr) {
      Reply reply(static_cast<redisReply*>(next), freeReplyObject);
      const std::string_view error = reply->type == REDIS_REPLY_ERROR ? without_script_place(text_of(*reply)) : "";
      if (may_pass(error)) throw Outage(fmt::format("the server says {}", quoted_excerpt(error)));
      return reply;
    }
    wait_until(POLLIN);
    if (redisBufferRead(context_.get()) != REDIS_OK) {
      throw Outage(fmt::format("the connection broke: {}", context_->errstr));
    }
  }
}

void Connection::expect(const redisReply& reply, int type) const {
  if (reply.type == type) return;
  const std::string_view code = error_code_of(reply);
  if (code.empty()) refuse("the server gave a reply that Redis does not give. Check the host and port.");
  if (code == "NOAUTH") refuse("the server wants a password. Add it, as in redis://:${PASSWORD}@host.");
  if (code == "MOVED" || code == "ASK" || code == "CROSSSLOT" || code == "CLUSTERDOWN") {
    refuse("the server is part of a Redis Cluster. Use a single server.");
  }
  refuse(fmt::format("the server says \"{}\". Check the URL, and what its user may do.",
                     without_script_place(text_of(reply)).substr(0, 200)));
}

void Connection::refuse(std::string_view cause_and_way_out) const {
  throw Error(ErrorKind::io, fmt::format("{}: {}", address_.place, cause_and_way_out));
}

}  // namespace weir::redis
