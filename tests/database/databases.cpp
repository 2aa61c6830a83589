#include "database/databases.hpp"

#include <algorithm>
#include <chrono>
#include <sstream>
#include <stdexcept>
#include <thread>
#include <weir/error.hpp>

#include "support/program.hpp"

namespace weir::test {

MariaDbServer& shared_server() {
  static MariaDbServer server(password);
  return server;
}

Database::Database(std::string_view scheme) : is_sqlite_(scheme == "sqlite") {
  if (!is_sqlite_) run("DROP DATABASE weir; CREATE DATABASE weir");
}

std::string Database::url() const { return is_sqlite_ ? "sqlite:" + scratch_.path("out.db") : shared_server().url(); }

Lines Database::run(std::string_view sql) const {
  std::string rows;
  if (is_sqlite_) {
    Process client({"sqlite3", "-init", "/dev/null", "-batch", "-bail", "-nullvalue", "NULL", "-cmd", ".timeout 60000",
                    scratch_.path("out.db")});
    client.send(sql);
    client.close_input();
    const Outcome outcome = client.wait();
    if (outcome.status != 0) throw std::runtime_error("sqlite3 failed: " + outcome.err);
    rows = outcome.out;
  } else {
    rows = shared_server().run(sql);
    std::ranges::replace(rows, '\t', '|');
  }
  return sorted_lines(rows);
}

Lines sorted_lines(const std::string& text) {
  Lines lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  std::sort(lines.begin(), lines.end());
  return lines;
}

bool eventually(const std::function<bool()>& condition) {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + 1min;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(10ms);
  }
  return true;
}

std::string error_of(const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace weir::test
