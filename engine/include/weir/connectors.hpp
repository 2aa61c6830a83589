#pragma once

#include <vector>

// The ways to outside systems. Each is a CMake target of its own, so that a program links only the client libraries
// that it uses. Put those that a pipeline needs into `Options::connectors`. Any thread may call these.

namespace weir {

class Driver;

/// Holds no connection, and may serve any number of engines.
class Connector {
 public:
  explicit Connector(const Driver& driver) noexcept : driver_(&driver) {}

  [[nodiscard]] const Driver& driver() const noexcept { return *driver_; }

 private:
  const Driver* driver_;
};

/// In `weir::kafka`.
[[nodiscard]] Connector kafka_connector();
/// In `weir::redis`.
[[nodiscard]] Connector redis_connector();
/// In `weir::sqlite`.
[[nodiscard]] Connector sqlite_connector();
/// In `weir::mysql`.
[[nodiscard]] Connector mysql_connector();
/// In `weir::hbase`.
[[nodiscard]] Connector hbase_connector();
/// In `weir::connectors`: those of the five that were built.
[[nodiscard]] std::vector<Connector> all_connectors();

}  // namespace weir
