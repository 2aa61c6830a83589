#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "support/program.hpp"
#include "support/scratch.hpp"

namespace weir::test {

using Words = std::vector<std::string>;
/// How often each line occurs, on balance.
using NetRows = std::map<std::string, int>;

/// Adds the lines of a CSV text behind its header. If its first column is `op`, that gives each its sign.
[[nodiscard]] NetRows net_rows(std::string_view csv, NetRows rows = {});

/// A folder with a pipeline, p.toml, whose commands run in that folder.
class Folder : public Scratch {
 public:
  /// `weir COMMAND p.toml ARGUMENTS`.
  [[nodiscard]] Outcome weir(const std::string& command, Words arguments = {}) const;
  /// The same, which must end with this status.
  Outcome expect(int status, const std::string& command, Words arguments = {}) const;
};

/// Seeded orders, payments and users, far out of order and with ties, repeats, nulls and bad rows.
class Shop : public Folder {
 public:
  /// `rest` follows the source "orders", whose lag is 1 s. "$payments" and "$users" in it declare those inputs.
  explicit Shop(std::string rest, int orders = 1500);
};

}  // namespace weir::test
