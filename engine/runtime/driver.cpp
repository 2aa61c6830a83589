#include "runtime/driver.hpp"

#include <fmt/core.h>

#include <weir/error.hpp>

#include "operators/lookup/lookup_store.hpp"
#include "plan/url.hpp"

namespace weir {
namespace {

[[noreturn]] void refuse(const Driver& driver, std::string_view job, std::string_view others) {
  throw Error(ErrorKind::pipeline, fmt::format("{} cannot serve as {}. Use {}.", driver.scheme(), job, others));
}

}  // namespace

Topics Driver::open_topics(const Plan& /*plan*/, const EngineContext& /*context*/) const {
  refuse(*this, "a source", "Kafka");
}

std::unique_ptr<Sink> Driver::open_sink(const Plan& /*plan*/, std::size_t /*output*/, const SinkOptions& /*options*/,
                                        const EngineContext& /*context*/) const {
  refuse(*this, "a database output", "a sqlite: or mysql:// URL");
}

std::unique_ptr<AsideSink<LateRow>> Driver::open_late_sink(const Plan& /*plan*/,
                                                           const EngineContext& /*context*/) const {
  refuse(*this, "[late]", "a path or Kafka");
}

std::unique_ptr<LookupStore> Driver::open_lookup(const Plan& /*plan*/, std::size_t /*table*/,
                                                 const EngineContext& /*context*/) const {
  refuse(*this, "a lookup table", "a redis://, sqlite:, mysql:// or hbase:// URL");
}

std::unique_ptr<DedupStore> Driver::open_dedup(const Plan& /*plan*/, std::size_t /*stream*/,
                                               const EngineContext& /*context*/) const {
  refuse(*this, "a store for dedup", "a redis:// URL");
}

const Driver& driver_for(std::span<const Connector> connectors, std::string_view url) {
  const std::string scheme = url == "kafka" ? "kafka" : Url::parse(url).scheme;
  for (const Connector& connector : connectors) {
    if (connector.driver().scheme() == scheme) return connector.driver();
  }
  if (scheme != "kafka" && scheme != "redis" && scheme != "sqlite" && scheme != "mysql" && scheme != "hbase") {
    throw Error(ErrorKind::pipeline,
                fmt::format("unknown URL scheme \"{}\". Use redis, sqlite, mysql or hbase.", scheme));
  }
  throw Error(ErrorKind::pipeline,
              fmt::format("the pipeline needs the {0} connector. Link weir::{0} and put {0}_connector() into "
                          "Options::connectors, or use a weir program that was built with it.",
                          scheme));
}

}  // namespace weir
