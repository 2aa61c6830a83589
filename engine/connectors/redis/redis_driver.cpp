#include <weir/connectors.hpp>

#include "connectors/redis/hash_lookup.hpp"
#include "connectors/redis/shared_dedup.hpp"
#include "operators/lookup/lookup_store.hpp"

namespace weir {
namespace {

class RedisDriver final : public Driver {
 public:
  [[nodiscard]] std::string_view scheme() const noexcept override { return "redis"; }

  [[nodiscard]] std::unique_ptr<LookupStore> open_lookup(const Plan& plan, std::size_t table,
                                                         const EngineContext& context) const override {
    return redis::open_hash_lookup(plan, table, context);
  }

  [[nodiscard]] std::unique_ptr<DedupStore> open_dedup(const Plan& plan, std::size_t stream,
                                                       const EngineContext& context) const override {
    return redis::open_shared_dedup(plan, stream, context);
  }
};

}  // namespace

Connector redis_connector() {
  static const RedisDriver driver;
  return Connector(driver);
}

}  // namespace weir
