#include "connectors/mysql/client.hpp"

#include <errmsg.h>
#include <fmt/core.h>
#include <mysqld_error.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <new>
#include <weir/error.hpp>

#include "connectors/mysql/bindings.hpp"
#include "io/file/sigpipe_guard.hpp"

namespace weir {
namespace {

// Of MySQL alone, so the header does not name them.
constexpr unsigned query_timed_out = 3024;
constexpr unsigned server_is_offline = 3032;
constexpr unsigned tls_is_required = 3159;
constexpr unsigned idle_too_long = 4031;

/// The server is away, busy, or a replica that has not yet taken over.
constexpr auto passing_failures = std::to_array<unsigned>({CR_CONNECTION_ERROR,
                                                           CR_CONN_HOST_ERROR,
                                                           CR_IPSOCK_ERROR,
                                                           CR_UNKNOWN_HOST,
                                                           CR_SERVER_GONE_ERROR,
                                                           CR_SERVER_HANDSHAKE_ERR,
                                                           CR_SERVER_LOST,
                                                           CR_SERVER_LOST_EXTENDED,
                                                           CR_ERR_NET_READ,
                                                           CR_ERR_NET_WRITE,
                                                           ER_CON_COUNT_ERROR,
                                                           ER_TOO_MANY_USER_CONNECTIONS,
                                                           ER_USER_LIMIT_REACHED,
                                                           ER_SERVER_SHUTDOWN,
                                                           ER_UNKNOWN_COM_ERROR,
                                                           ER_NET_READ_ERROR,
                                                           ER_NET_READ_INTERRUPTED,
                                                           ER_NET_ERROR_ON_WRITE,
                                                           ER_NET_WRITE_INTERRUPTED,
                                                           ER_ABORTING_CONNECTION,
                                                           ER_NEW_ABORTING_CONNECTION,
                                                           ER_CONNECTION_KILLED,
                                                           ER_QUERY_INTERRUPTED,
                                                           ER_STATEMENT_TIMEOUT,
                                                           ER_LOCK_WAIT_TIMEOUT,
                                                           ER_LOCK_DEADLOCK,
                                                           ER_CHECKREAD,
                                                           ER_NEED_REPREPARE,
                                                           ER_TABLE_DEF_CHANGED,
                                                           ER_ERROR_DURING_COMMIT,
                                                           ER_OPTION_PREVENTS_STATEMENT,
                                                           ER_READ_ONLY_MODE,
                                                           query_timed_out,
                                                           server_is_offline,
                                                           idle_too_long});

const char* advice_for(unsigned code) noexcept {
  switch (code) {
    case ER_ACCESS_DENIED_ERROR:
    case ER_ACCESS_DENIED_NO_PASSWORD_ERROR: return "Check the user and the password in the URL.";
    case ER_BAD_DB_ERROR: return "Create the database, or correct its name in the URL.";
    case ER_DBACCESS_DENIED_ERROR: return "Check the database's name in the URL, and grant the user access to it.";
    case ER_TABLEACCESS_DENIED_ERROR:
    case ER_COLUMNACCESS_DENIED_ERROR: return "Grant the user that privilege.";
    case tls_is_required:
    case CR_SSL_CONNECTION_ERROR: return "Check `ssl` and `ssl_ca` in the URL.";
    case ER_DATA_TOO_LONG: return "Widen that column. On MariaDB, even a column of the key may be MEDIUMTEXT.";
    case ER_BAD_NULL_ERROR: return "Let the column hold null, or fill it with `coalesce` or a table's `default`.";
    case ER_TOO_LONG_IDENT:
    case ER_WRONG_COLUMN_NAME:
    case ER_DUP_FIELDNAME: return "Give the column another name with `as`.";
    case ER_NET_PACKET_TOO_LARGE: return "Raise the server's max_allowed_packet.";
    default: return "Check the table's definition and the server's log.";
  }
}

/// The library sets SIGPIPE to be ignored as it starts, which is for the program to decide.
bool start_library() noexcept {
  struct sigaction before{};
  sigaction(SIGPIPE, nullptr, &before);
  const bool has_started = mysql_library_init(0, nullptr, nullptr) == 0;
  sigaction(SIGPIPE, &before, nullptr);
  return has_started;
}

void check_url(const SqlTarget& target) {
  const auto refuse = [&](std::string_view cause) {
    throw Error(ErrorKind::pipeline, fmt::format("{}: {}.", target.place, cause));
  };
  if (target.url.path.empty()) refuse("the URL names no database. Write it as in mysql://user@host/database");
  for (const auto& [name, value] : target.url.parameters) {
    if (name == "ssl" && value != "true" && value != "false") refuse("`ssl` in the URL is true or false");
    if (name != "ssl" && name != "ssl_ca" && name != "socket") {
      refuse("the URL has an unknown parameter. It takes ssl, ssl_ca and socket");
    }
  }
}

}  // namespace

void MySqlClient::Close::operator()(MYSQL* session) const noexcept {
  const SigpipeGuard guard;
  mysql_close(session);
}

MySqlClient::MySqlClient(const SqlTarget& target)
    : target_(target),
      // The library counts whole seconds, and turns them into milliseconds in an int.
      timeout_seconds_(static_cast<unsigned>(
          std::clamp<std::int64_t>(std::chrono::ceil<std::chrono::seconds>(target.timeout).count(), 1, 1'000'000))) {
  check_url(target);
  static const bool has_started = start_library();
  session_.reset(has_started ? mysql_init(nullptr) : nullptr);
  if (!session_) throw std::bad_alloc();
  connect();
  // The server gives up a lock when this side does, so that an abandoned transaction does not hold up the next try.
  // It waits long for a reader of rows, which may be sorting them to disk.
  execute(fmt::format("SET SESSION sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION,NO_AUTO_VALUE_ON_ZERO', "
                      "autocommit = 1, time_zone = '+00:00', innodb_lock_wait_timeout = {0}, lock_wait_timeout = {0}, "
                      "net_write_timeout = 3600",
                      timeout_seconds_),
          {}, {}, {});
  if (!target.writes) execute("SET SESSION TRANSACTION READ ONLY", {}, {}, {});
}

void MySqlClient::connect() {
  const Url& url = target_.url;
  const auto parameter = [&](const char* name) {
    const auto found = url.parameters.find(name);
    return found == url.parameters.end() ? nullptr : found->second.c_str();
  };
  const auto set = [&](mysql_option option, const void* value) { mysql_options(session_.get(), option, value); };
  // Left to itself, the library takes "localhost" for its default socket, whatever the port.
  const unsigned protocol = parameter("socket") != nullptr ? MYSQL_PROTOCOL_SOCKET : MYSQL_PROTOCOL_TCP;
  const unsigned never = 0;
  set(MYSQL_OPT_PROTOCOL, &protocol);
  set(MYSQL_OPT_LOCAL_INFILE, &never);
  set(MYSQL_SET_CHARSET_NAME, "utf8mb4");
  for (const auto option : {MYSQL_OPT_CONNECT_TIMEOUT, MYSQL_OPT_READ_TIMEOUT, MYSQL_OPT_WRITE_TIMEOUT}) {
    set(option, &timeout_seconds_);
  }
  const char* authority = parameter("ssl_ca");
  const char* ssl = parameter("ssl");
  checks_server_ = authority != nullptr || (ssl != nullptr && std::string_view(ssl) == "true");
  // Despite its name, the first option insists on TLS only with the second. Alone, it takes TLS where that is offered.
  const my_bool uses_tls = checks_server_ || (ssl == nullptr && protocol == MYSQL_PROTOCOL_TCP) ? 1 : 0;
  const my_bool verifies = checks_server_ ? 1 : 0;
  set(MYSQL_OPT_SSL_ENFORCE, &uses_tls);
  set(MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &verifies);
  if (authority != nullptr) set(MYSQL_OPT_SSL_CA, authority);

  const SigpipeGuard guard;
  const char* host = url.host.empty() || parameter("socket") != nullptr ? "localhost" : url.host.c_str();
  is_connected_ = mysql_real_connect(session_.get(), host, url.user.c_str(), url.password.c_str(), url.path.c_str(),
                                     url.port.value_or(MYSQL_PORT), parameter("socket"), CLIENT_FOUND_ROWS) != nullptr;
  if (!is_connected_) fail();
}

bool MySqlClient::is_mariadb() const noexcept { return mariadb_connection(session_.get()) != 0; }

std::uint64_t MySqlClient::execute(const std::string& sql, std::span<const Value> parameters,
                                   const SqlRowCallback& on_row, SqlConnection::Strings strings) {
  const SigpipeGuard guard;
  if (parameters.empty() && !on_row) {
    if (mysql_real_query(session_.get(), sql.data(), sql.size()) != 0) fail();
    return mysql_affected_rows(session_.get());
  }
  MYSQL_STMT* statement = prepared(sql);
  BoundParameters bound(parameters, strings);
  if (mysql_stmt_bind_param(statement, bound.binds()) != 0 || mysql_stmt_execute(statement) != 0) fail(statement);
  if (on_row) fetch_rows(statement, on_row);
  return mysql_stmt_affected_rows(statement);
}

MYSQL_STMT* MySqlClient::prepared(const std::string& sql) {
  if (const auto found = statements_.find(sql); found != statements_.end()) return found->second.get();
  if (statements_.size() == most_prepared_statements) statements_.clear();
  auto& statement = statements_[sql];
  statement.reset(mysql_stmt_init(session_.get()));
  if (!statement) throw std::bad_alloc();
  if (mysql_stmt_prepare(statement.get(), sql.data(), sql.size()) != 0) fail(statement.get());
  return statement.get();
}

void MySqlClient::fetch_rows(MYSQL_STMT* statement, const SqlRowCallback& on_row) {
  BoundRow row(statement);
  if (!row.bind()) fail(statement);
  for (int state = mysql_stmt_fetch(statement); state != MYSQL_NO_DATA; state = mysql_stmt_fetch(statement)) {
    if (state != 0 && (state != MYSQL_DATA_TRUNCATED || !row.fetch_long_cells())) fail(statement);
    on_row(row.cells());
  }
}

void MySqlClient::fail(MYSQL_STMT* statement) const {
  const bool is_of_statement = statement != nullptr && mysql_stmt_errno(statement) != 0;
  const unsigned code = is_of_statement ? mysql_stmt_errno(statement) : mysql_errno(session_.get());
  std::string_view cause = is_of_statement ? mysql_stmt_error(statement) : mysql_error(session_.get());
  if (cause.ends_with('.')) cause.remove_suffix(1);
  if (code == CR_SERVER_LOST && is_connected_) {
    throw Outage(fmt::format("the server closed the connection, or timed out after {}s", timeout_seconds_));
  }
  // With no certificate to refuse, a handshake most likely fails because the server is going down.
  if (code == CR_SSL_CONNECTION_ERROR && !is_connected_ && !checks_server_) {
    throw Outage(std::string(cause), "Check the server's TLS, or do without by ending the URL in ?ssl=false");
  }
  // Over TLS, that is how a broken connection shows.
  const bool is_broken = code == CR_SSL_CONNECTION_ERROR && is_connected_;
  if (is_broken || std::ranges::find(passing_failures, code) != passing_failures.end()) {
    throw Outage(std::string(cause));
  }
  throw Error(ErrorKind::io, fmt::format("{}: {}. {}", target_.place, cause, advice_for(code)));
}

}  // namespace weir
