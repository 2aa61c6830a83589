#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <set>

#include "plan/input_rules.hpp"
#include "plan/logical/outside.hpp"
#include "plan/logical/steps.hpp"
#include "plan/url.hpp"
#include "types/limits.hpp"

namespace weir {
namespace {

void check_source(const SourceSpec& source, const Place& place) {
  refuse_two_ends({{"path", !source.file.path.empty()}, {"kafka", source.kafka.has_value()}}, place);
  if (source.kafka) check_topic(*source.kafka, source.file.format, place);
  if (source.dedup && !source.dedup->url.empty()) {
    std::ignore = checked_scheme(source.dedup->url, {"redis"}, place.at("dedup").at("url"));
  } else if (source.dedup && !source.dedup->scope.empty()) {
    place.at("dedup").at("scope").refuse("this says who shares the keys in Redis. Add `url`, or remove this.");
  }
}

/// What stands between the innermost braces, so that a Redis hash tag can go around a field.
std::set<std::string> names_in(std::string_view pattern) {
  std::set<std::string> names;
  for (std::size_t open = pattern.find('{'); open != std::string_view::npos; open = pattern.find('{', open + 1)) {
    const std::size_t close = pattern.find_first_of("{}", open + 1);
    if (close != std::string_view::npos && pattern[close] == '}')
      names.emplace(pattern.substr(open + 1, close - open - 1));
  }
  return names;
}

void check_key_pattern(const TablePlan& table, const std::string& pattern, const Place& place) {
  std::vector<std::string> key;
  std::string example = table.input.name;
  for (const std::size_t field : table.key_fields) {
    key.push_back(table.input.fields[field].name);
    example += fmt::format(":{{{}}}", key.back());
  }
  if (pattern.empty()) {
    place.refuse(fmt::format("this is missing. Name a row's hash, as in key = {}.", in_quotes(example)));
  }
  const std::set<std::string> names = names_in(pattern);
  for (const std::string& name : names) {
    if (std::ranges::find(key, name) != key.end()) continue;
    place.refuse(fmt::format("{} is no field of the table's `key`. {}", in_quotes(name), suggest(name, key)));
  }
  for (const std::string& field : key) {
    if (names.contains(field)) continue;
    place.refuse(fmt::format("it lacks {{{}}}, so different keys would find one hash. Write it as in {}.", field,
                             in_quotes(example)));
  }
}

void check_lookup(const TablePlan& table, const LookupSpec& lookup, const Place& place) {
  const std::string scheme = checked_scheme(lookup.url, {"redis", "sqlite", "mysql", "hbase"}, place.at("url"));
  if (scheme.empty() && lookup.key.empty() && lookup.table.empty()) {
    place.refuse("`key` or `table` is missing. Add `key` for Redis, or `table` for a database or HBase.");
  }
  if (scheme == "redis" || (scheme.empty() && !lookup.key.empty())) {
    check_key_pattern(table, lookup.key, place.at("key"));
    if (scheme == "redis" && !lookup.table.empty()) place.at("table").refuse("Redis has no tables. Remove this.");
  } else if (lookup.table.empty()) {
    place.refuse(fmt::format("`table` is missing. Add it, as in table = {}.", in_quotes(table.input.name)));
  } else if (!lookup.key.empty()) {
    place.at("key").refuse("this names a Redis hash. Remove it: a database is searched by the table's own `key`.");
  }
  check_period(lookup.timeout, place.at("timeout"));
  if (lookup.batch == 0 || lookup.batch > limits::lookup_batch) {
    place.at("batch").refuse(fmt::format("{} is out of range. Use 1 to {}.", lookup.batch, limits::lookup_batch));
  }
}

void check_cache(const CacheSpec& cache, const Place& place) {
  if (cache.size == 0 || cache.size > limits::cached_keys) {
    place.at("size").refuse(fmt::format("{} is out of range. Use 1 to {} keys.", cache.size, limits::cached_keys));
  }
  if (cache.expire) check_period(*cache.expire, place.at("expire"));
  if (cache.expire_misses) check_period(*cache.expire_misses, place.at("expire_misses"));
  if (cache.refresh) check_period(*cache.refresh, place.at("refresh"));
  if (cache.expire && cache.refresh > cache.expire) {
    place.at("refresh").refuse("an answer would expire before it is refreshed. Make this shorter than `expire`.");
  }
}

void check_table(const TableSpec& table, const TablePlan& plan, bool is_sql, const Place& place) {
  refuse_two_ends(
      {{"path", !table.file.path.empty()}, {"kafka", table.kafka.has_value()}, {"lookup", table.lookup.has_value()}},
      place);
  if (table.kafka) check_topic(*table.kafka, table.file.format, place);
  if (table.cache && !table.lookup) {
    place.at("cache").refuse("only a table with `lookup` has a cache: any other is held whole. Remove this.");
  }
  if (!table.lookup) return;
  if (!table.time.empty()) {
    place.at("time").refuse("a store knows only the present row of a key. Remove this, or read a file or a topic.");
  }
  check_lookup(plan, *table.lookup, place.at("lookup"));
  // A SQL job's types are not in the plan yet, and its options have been checked against them.
  if (!is_sql && scheme_of(table.lookup->url) == "hbase") check_hbase_fields(plan, place);
  if (table.cache) check_cache(*table.cache, place.at("cache"));
}

}  // namespace

void check_hbase_fields(const TablePlan& table, const Place& part) {
  if (table.key_fields.size() != 1) part.at("key").refuse("HBase finds a row by its row key alone. Name one field.");
  const InputPlan& input = table.input;
  for (std::size_t field = 0; field < input.given_fields(); ++field) {
    const std::string& name = input.fields[field].name;
    const std::size_t dot = name.find('.');
    const bool is_family = is_of_kind(input, field, SqlType::Kind::row);
    if (field == table.key_fields.front() ||
        (is_family ? dot == std::string::npos : dot != std::string::npos && dot > 0))
      continue;
    part.at("fields").entry(field).refuse(
        is_family ? "a column family cannot hold a ROW. Declare its qualifiers as plain values."
                  : fmt::format("a column in HBase has a family. Name this as in {}.", in_quotes("info." + name)));
  }
}

CacheSpec cache_in_effect(const TableSpec& table) {
  using namespace std::chrono_literals;
  CacheSpec cache = table.cache.value_or(CacheSpec());
  // An answer must outlast `refresh` for that to be of use.
  if (!cache.expire) cache.expire = std::max<Duration>(10min, 2 * cache.refresh.value_or(Duration()));
  if (!cache.expire_misses) cache.expire_misses = std::min<Duration>(10s, *cache.expire);
  return cache;
}

void check_outside_inputs(const Plan& plan) {
  const PipelineSpec& spec = plan.spec;
  for (std::size_t i = 0; i < spec.sources.size(); ++i) {
    check_source(spec.sources[i], Place(spec).at("source").entry(i, spec.sources[i].name));
  }
  for (std::size_t i = 0; i < spec.tables.size(); ++i) {
    check_table(spec.tables[i], plan.tables[i], !spec.sql.empty(),
                Place(spec).at("table").entry(i, spec.tables[i].name));
  }
}

}  // namespace weir
