#include "connectors/redis/hash_lookup.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <vector>
#include <weir/error.hpp>

#include "connectors/common/lookup_backend.hpp"
#include "connectors/redis/connection.hpp"
#include "connectors/redis/key_pattern.hpp"
#include "types/utf8.hpp"

namespace weir::redis {
namespace {

class HashLookup final : public LookupBackend {
 public:
  HashLookup(const Address& address, const LookupSpec& spec, const TablePlan& table)
      : address_(address),
        pattern_(spec.key, table),
        fields_(stored_fields(table)),
        key_parts_(table.key_fields.size()),
        cells_(fields_.size()),
        connection_(address_, spec.timeout) {}

  // HMGET would not tell a missing hash from one that has none of the fields.
  void fetch(std::span<const Value> keys, StoredRows& rows) override {
    for (std::size_t first = 0; first < keys.size(); first += key_parts_) {
      connection_.send({"HGETALL", pattern_.name_of(keys.subspan(first, key_parts_))});
    }
    for (std::size_t first = 0; first < keys.size(); first += key_parts_) {
      const std::span<const Value> key = keys.subspan(first, key_parts_);
      const Reply hash = connection_.receive();
      if (is_no_hash(*hash)) {
        throw Error(ErrorKind::data,
                    fmt::format("{}: {} is not a hash. Store each row with HSET, or change lookup.key.", address_.place,
                                quoted_excerpt(pattern_.name_of(key))));
      }
      add(key, *hash, rows);
    }
  }

  void scan(std::size_t most, StoredRows& rows) override {
    const std::string glob = pattern_.glob();
    std::string cursor = "0";
    do {
      connection_.send({"SCAN", cursor, "MATCH", glob, "COUNT", "1000"});
      const Reply page = connection_.receive();
      connection_.expect(*page, REDIS_REPLY_ARRAY);
      if (page->elements != 2) return;
      cursor = text_of(*page->element[0]);
      most -= add_named(elements_of(*page->element[1]), most, rows);
    } while (cursor != "0" && most > 0);
  }

 private:
  static bool is_no_hash(const redisReply& reply) noexcept { return error_code_of(reply) == "WRONGTYPE"; }

  /// Returns how many it has added. Names that fit the pattern may belong to other things.
  std::size_t add_named(std::span<redisReply* const> names, std::size_t most, StoredRows& rows) {
    std::vector<Value> key(key_parts_);
    std::vector<Value> keys;
    std::forward_list<Int128> wides;
    for (const redisReply* name : names) {
      if (!pattern_.key_of(text_of(*name), key, wides)) continue;
      keys.insert(keys.end(), key.begin(), key.end());
      connection_.send({"HGETALL", text_of(*name)});
    }
    std::size_t added = 0;
    for (std::size_t first = 0; first < keys.size(); first += key_parts_) {
      const Reply hash = connection_.receive();
      if (added < most && !is_no_hash(*hash) && add(std::span(keys).subspan(first, key_parts_), *hash, rows)) ++added;
    }
    return added;
  }

  /// Returns whether the hash exists.
  bool add(std::span<const Value> key, const redisReply& hash, StoredRows& rows) {
    connection_.expect(hash, REDIS_REPLY_ARRAY);
    const std::span<redisReply* const> pairs = elements_of(hash);
    if (pairs.empty()) return false;
    std::ranges::fill(cells_, StoredCell());
    for (std::size_t name = 0; name + 1 < pairs.size(); name += 2) {
      const auto field = std::ranges::find(fields_, text_of(*pairs[name]), &Field::name);
      if (field != fields_.end()) cells_[field - fields_.begin()].text = text_of(*pairs[name + 1]);
    }
    rows.add_for(key, cells_);
    return true;
  }

  Address address_;
  KeyPattern pattern_;
  std::vector<Field> fields_;
  std::size_t key_parts_;
  std::vector<StoredCell> cells_;
  Connection connection_;
};

}  // namespace

std::unique_ptr<LookupStore> open_hash_lookup(const Plan& plan, std::size_t table, const EngineContext& context) {
  const LookupSpec& spec = *plan.spec.tables[table].lookup;
  const Address address(spec.url, lookup_place(plan, table));
  if (spec.key.empty()) {
    throw Error(ErrorKind::pipeline, address.place + ": Redis has no tables. Name a row's hash with lookup.key.");
  }
  return serve_lookups(plan, table, context, [address, &spec, &its_plan = plan.tables[table]] {
    return std::make_unique<HashLookup>(address, spec, its_plan);
  });
}

}  // namespace weir::redis
