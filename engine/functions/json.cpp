#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "functions/casts.hpp"
#include "functions/json_tree.hpp"
#include "functions/table.hpp"
#include "functions/value_text.hpp"
#include "types/format.hpp"
#include "types/utf8.hpp"

namespace weir {
namespace {

struct JsonScratch {
  JsonTree tree;
  std::string result;
};

/// JSON_VALUE, JSON_QUERY or JSON_EXISTS. Its call takes the text, and what to give ON EMPTY and ON ERROR.
struct JsonSearch {
  enum class Wanted : std::uint8_t { value, query, existence };
  /// The last two are the numbers of those arguments.
  enum Outcome : std::uint8_t { found, empty, error };

  Wanted wanted = Wanted::value;
  JsonPath path;
  std::string wrapper{};
  /// By outcome.
  std::array<bool, 3> fails{};

  Outcome search(std::string_view text, JsonScratch& scratch) const {
    using Kind = JsonTree::Kind;
    auto& [tree, result] = scratch;
    const Outcome missing = path.is_lax ? empty : error;
    if (!tree.parse(text)) return missing;
    const std::vector<std::size_t>& items = tree.find(path);
    const bool is_list = path.has_wildcard();
    const Kind kind = is_list ? Kind::array : items.empty() ? Kind::null : tree[items.front()].kind;
    if (kind == Kind::null) return missing;
    result = wanted == Wanted::existence ? "true" : "";
    if (wanted == Wanted::existence) return found;
    const bool wraps = wrapper == "unconditional" || (wrapper == "conditional" && kind != Kind::array);
    if ((wraps || kind >= Kind::array) != (wanted == Wanted::query)) return missing;
    if (wanted == Wanted::value && kind == Kind::string) {
      result = tree[items.front()].text;
      return found;
    }
    const std::size_t brackets = (wraps ? 1 : 0) + (is_list ? 1 : 0);
    result.append(brackets, '[');
    for (const std::size_t item : items) tree.write(result += item == items.front() ? "" : ",", item);
    result.append(brackets, ']');
    return found;
  }

  void operator()(const Call& call) const {
    auto& scratch = call.scratch<JsonScratch>();
    for (const std::size_t row : call.rows) {
      const Text& text = call.arguments[0].texts()[row];
      if (text.is_null()) {
        call.out.set_null(row);
      } else if (const Outcome outcome = search(text.view(), scratch); outcome == found) {
        call.out.texts()[row] = call.texts.copy(scratch.result);
      } else if (fails[outcome]) {
        call.fail(fmt::format("{} has no such value. Write NULL in place of ERROR to get null.",
                              quoted_excerpt(text.view())));
      } else {
        call.out.copy(row, call.arguments[outcome], row);
      }
    }
  }
};

template <JsonSearch::Wanted wanted>
Typed bind_json_search(Site& site) {
  const std::string written = site.required_text(1, "path");
  const std::optional<JsonPath> path = JsonPath::parse(written);
  if (!path) {
    site.refuse(
        fmt::format("cannot read the path {}. Write it like '$.items[0].name', '$[''a b'']' or '$.items[*]'. "
                    "It has no filters, ranges or \"..\".",
                    in_quotes(written)));
  }
  JsonSearch search{wanted, *path};
  const bool is_test = wanted == JsonSearch::Wanted::existence;
  const Typed usual = is_test ? site.text("false") : site.null(sql_string);
  Site searching = site.step(site.name, {site[0], usual, usual});
  for (std::size_t i = 2; i < site.arguments.size(); i += 2) {
    const std::string clause = i + 1 < site.arguments.size() ? site.constant_text(i).value_or("") : "";
    if (clause == "wrapper") {
      search.wrapper = site.required_text(i + 1, "wrapper");
    } else if (clause == "on empty" || clause == "on error") {
      const std::size_t outcome = clause == "on empty" ? JsonSearch::empty : JsonSearch::error;
      searching.arguments[outcome] = cast_value(site, site[i + 1], sql_string);
      const Syntax* given = site.syntax == nullptr ? nullptr : &site.syntax->arguments[i + 1];
      search.fails[outcome] = given != nullptr && given->kind == Syntax::Kind::keyword && given->value == "error";
    } else {
      site.refuse(fmt::format("{} has too many arguments. Give it a text and a path.", in_quotes(site.written)));
    }
  }
  const Kernel::Traits traits{fmt::format("{} {} {} {}", search.fails[1], search.fails[2], search.wrapper, written),
                              true, search.fails[1] || search.fails[2]};
  const Typed text = searching.by_column(sql_string, traits, search);
  if (is_test) return cast_value(site, text, sql_boolean, true);
  return site.syntax == nullptr || site.syntax->type.kind == SqlKind::null ? text
                                                                           : cast_value(site, text, site.syntax->type);
}

Typed bind_is_json(Site& site) {
  const std::string wanted = site.arguments.size() == 2 ? site.required_text(1, "kind") : "";
  const Typed holds = site.by_row(sql_boolean, {}, [=](const Call& call, std::string_view text) {
    JsonTree& tree = call.scratch<JsonScratch>().tree;
    if (!tree.parse(text)) return false;
    return wanted.empty() || wanted == (tree[0].kind == JsonTree::Kind::object  ? "object"
                                        : tree[0].kind == JsonTree::Kind::array ? "array"
                                                                                : "scalar");
  });
  return bind_scalar(site.step("is_true", {holds}));
}

Typed json_quoted(const Site& site, const Typed& text, bool is_ascii) {
  return site.step(is_ascii ? "json_quote" : "json_string", {text})
      .by_row(sql_string, may_fail, [=](const Call& call, std::string_view plain) {
        std::string& result = new_text(call);
        append_json_quoted(result, plain, is_ascii);
        return finished(call, result);
      });
}

Typed bind_json_unquote(Site& site) {
  return site.by_row(sql_string, {}, [](const Call& call, std::string_view text) {
    JsonTree& tree = call.scratch<JsonScratch>().tree;
    return text.starts_with('"') && text.ends_with('"') && tree.parse(text) ? call.texts.copy(tree[0].text)
                                                                            : Text::of(text);
  });
}

Typed json_of_time(const Site& site, const Typed& time) {
  return site.step("json_string", {time})
      .by_row(sql_string, {}, [kind = time.type.kind, ticks = site.ticks()](const Call& call, std::int64_t at) {
        const Moment moment = ticks.moment(at);
        char* const start = store(call.texts.room(max_scalar_chars), '"');
        char* end = TimeWriter().write(start, moment, 9);
        char* const space = std::find(start, end, ' ');
        *space = 'T';
        while (end[-1] == '0') --end;
        end = kind == SqlKind::date ? space : end - (end[-1] == '.' ? 1 : 0);
        return call.texts.keep(store(kind == SqlKind::timestamp_ltz ? store(end, 'Z') : end, '"'));
      });
}

/// The site's arguments are JSON texts, each to follow its label.
Typed json_container(const Site& site, const std::vector<std::string>& labels, std::string_view brackets,
                     bool skips_nulls) {
  std::string identity = fmt::format("{}{}", brackets, skips_nulls);
  for (const std::string& label : labels) identity += label;
  return site.by_column(sql_string, {identity, true, true}, [=](const Call& call) {
    for (const std::size_t row : call.rows) {
      std::string& result = new_text(call) += brackets.front();
      for (std::size_t i = 0; i < labels.size(); ++i) {
        const Text& value = call.arguments[i].texts()[row];
        if (value.is_null() && skips_nulls) continue;
        check_text_size(call, result.append(result.size() > 1 ? "," : "")
                                  .append(labels[i])
                                  .append(value.is_null() ? "null" : value.view())
                                  .size());
      }
      call.out.texts()[row] = call.texts.copy(result += brackets.back());
    }
  });
}

Typed json_of_members(const Site& site, const std::map<std::string, Typed>& members, bool skips_nulls) {
  Site values = site.step("json_object", {});
  std::vector<std::string> labels;
  for (const auto& [name, value] : members) {
    append_json_quoted(labels.emplace_back(), name);
    labels.back() += ':';
    values.arguments.push_back(value);
  }
  return json_container(values, labels, "{}", skips_nulls);
}

/// Null for null.
Typed json_of(const Site& site, const Typed& value) {
  const SqlType type = value.type;
  if (type.is_time()) return json_of_time(site, value);
  if (type.kind == SqlKind::row) {
    std::map<std::string, Typed> members;
    for (const Typed& member : value.members) members[member.name] = json_of(site, member);
    return bind_scalar(site.step("if", {site.is_null(value), site.null({}), json_of_members(site, members, false)}));
  }
  Typed text = cast_value(site, value, sql_string);
  if (type == sql_boolean) return bind_scalar(site.step("lower", {text}));
  if (!type.is_number()) return json_quoted(site, text, false);
  if (!type.is_float()) return text;
  return site.step("json_string", {text, value})
      .by_row(sql_string, {}, [](const Call& call, std::string_view digits, double number) {
        return std::isfinite(number) ? Text::of(digits) : call.texts.copy(fmt::format("\"{}\"", digits));
      });
}

/// An object or array that is written out in place is JSON already.
Typed json_of_argument(const Site& site, std::size_t index) {
  const Syntax* given = site.syntax == nullptr ? nullptr : &site.syntax->arguments[index];
  const bool is_json = given != nullptr && given->kind == Syntax::Kind::call &&
                       (given->value.starts_with("json_object") || given->value.starts_with("json_array"));
  return is_json ? site[index] : json_of(site, site[index]);
}

Typed bind_json_object(Site& site) {
  std::map<std::string, Typed> members;
  for (std::size_t i = 0; i + 1 < site.arguments.size(); i += 2)
    members[site.required_text(i, "key")] = json_of_argument(site, i + 1);
  return json_of_members(site, members, site.name.ends_with("absent"));
}

Typed bind_json_array(Site& site) {
  Site values = site.step("json_array", {});
  for (std::size_t i = 0; i < site.arguments.size(); ++i) values.arguments.push_back(json_of_argument(site, i));
  return json_container(values, std::vector<std::string>(site.arguments.size()), "[]", site.name.ends_with("absent"));
}

}  // namespace

ScalarFunctions json_functions() {
  using enum JsonSearch::Wanted;
  static constexpr auto table = std::to_array<ScalarFunction>({
      {"json_value", "JSON_VALUE(json, path[ RETURNING type][ DEFAULT x ON EMPTY][ DEFAULT y ON ERROR])",
       "The string, number or truth there, as text or cast to the type. Null if there is none.", "ss|a+",
       bind_json_search<value>},
      {"json_query", "JSON_QUERY(json, path[ WITH [CONDITIONAL] ARRAY WRAPPER])", "The object or array there, as JSON.",
       "ss|a+", bind_json_search<query>},
      {"json_exists", "JSON_EXISTS(json, path)", "Whether a value other than null is there.", "ss|a+",
       bind_json_search<existence>},
      {"is_json", "text IS [NOT] JSON[ OBJECT|ARRAY|SCALAR]", "Whether it is JSON of that kind. Never null.", "s|s",
       bind_is_json},
      {"json_object json_object_absent", "JSON_OBJECT('key' VALUE x, …[ ABSENT ON NULL])",
       "An object, in the order of its keys.", "|a+", bind_json_object},
      {"json_array json_array_absent", "JSON_ARRAY(a, b, …[ NULL ON NULL])",
       "An array. It leaves nulls out, unless told to keep them.", "|a+", bind_json_array},
      {"json_string", "JSON_STRING(x)", "A value or a row as JSON.", "a",
       [](Site& site) { return json_of(site, site[0]); }},
      {"json_quote", "JSON_QUOTE(text)", "It as a JSON string in ASCII.", "s",
       [](Site& site) { return json_quoted(site, site[0], true); }},
      {"json_unquote", "JSON_UNQUOTE(text)", "The reverse. Other text stays as it is.", "s", bind_json_unquote},
  });
  return table;
}

}  // namespace weir
