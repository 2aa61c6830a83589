#include "frontend/expression/type_syntax.hpp"

#include <fmt/core.h>

#include <limits>
#include <utility>

#include "types/limits.hpp"

namespace weir {
namespace {

class TypeParser {
 public:
  explicit TypeParser(TokenReader& reader) : in_(reader) {}

  TypeSyntax type(std::size_t depth) {
    TypeSyntax result;
    if (in_.take("row")) {
      result.type.kind = Of::row;
      result.members = members(depth + 1);
    } else if (in_.take("varchar") || in_.take_phrase({"character", "varying"}) ||
               in_.take_phrase({"char", "varying"})) {
      result.type = text(0);
    } else if (in_.take("char") || in_.take("character")) {
      result.type = text(1);
      result.is_padded = true;
    } else {
      result.type = plain();
    }
    result.is_not_null = in_.take_phrase({"not", "null"});
    if (!result.is_not_null) in_.take("null");
    refuse_missing_type({"array", "multiset"});
    return result;
  }

 private:
  using Of = SqlType::Kind;

  std::vector<TypeSyntax> members(std::size_t depth) {
    if (depth > limits::query_depth) {
      in_.refuse(in_.peek().written,
                 fmt::format("this is past the limit on a type's depth, {} ROWs within one another. "
                             "Declare fewer levels.",
                             limits::query_depth));
    }
    const bool is_round = in_.take("(");
    if (!is_round) in_.expect("<");
    std::vector<TypeSyntax> found;
    do {
      const std::string_view written = in_.peek().written;
      std::string name = in_.take_name("a member's name");
      found.push_back(type(depth));
      found.back().name = std::move(name);
      found.back().written_name = written;
      if (in_.take("comment") && in_.peek().kind != Token::Kind::text) in_.refuse_token("text in 'single quotes'");
      if (in_.peek().kind == Token::Kind::text) in_.advance();
    } while (in_.take(","));
    in_.expect(is_round ? ")" : ">");
    return found;
  }

  int bracketed(std::string_view what, int least, int most, int otherwise) {
    if (!in_.take("(")) return otherwise;
    const auto number = static_cast<int>(in_.take_integer(what, least, most));
    in_.expect(")");
    return number;
  }

  SqlType text(int otherwise) {
    constexpr int any = std::numeric_limits<int>::max();
    const int length = bracketed("a length", 1, any, otherwise);
    return {Of::string, length == any ? 0 : length};
  }

  SqlType decimal() {
    constexpr int most = 38;
    if (!in_.take("(")) return {Of::decimal, in_.is_job() ? 10 : most};
    SqlType result{Of::decimal, most};
    const bool has_precision = in_.is_job() || in_.peek(1).is(",");
    if (has_precision) result.precision = static_cast<int>(in_.take_integer("a decimal's precision", 1, most));
    if (!has_precision || in_.take(",")) {
      result.scale = static_cast<int>(in_.take_integer("this decimal's scale", 0, result.precision));
    }
    in_.expect(")");
    return result;
  }

  SqlType timestamp(Of kind) {
    const int precision = bracketed("a timestamp's precision", 0, 9, in_.is_job() ? 6 : 9);
    if (in_.sees_phrase({"with", "time", "zone"})) {
      in_.refuse_feature(in_.peek().written, "TIMESTAMP WITH TIME ZONE", "Write TIMESTAMP_LTZ, which is an instant.");
    }
    if (in_.take_phrase({"with", "local", "time", "zone"})) kind = Of::timestamp_ltz;
    in_.take_phrase({"without", "time", "zone"});
    return {kind, precision};
  }

  SqlType plain() {
    if (in_.take("string")) return {Of::string};
    if (in_.take("boolean") || in_.take("bool")) return {Of::boolean};
    if (in_.take("tinyint")) return {Of::tinyint};
    if (in_.take("smallint")) return {Of::smallint};
    if (in_.take("int")) return {in_.is_job() ? Of::integer : Of::bigint};
    if (in_.take("integer")) return {Of::integer};
    if (in_.take("bigint")) return {Of::bigint};
    if (in_.take("float")) return {in_.is_job() ? Of::real : Of::double_precision};
    if (in_.take("real")) return {Of::real};
    if (in_.take_phrase({"double", "precision"}) || in_.take("double")) return {Of::double_precision};
    if (in_.take("decimal") || in_.take("dec") || in_.take("numeric")) return decimal();
    if (in_.take("date")) return {Of::date};
    if (in_.take("timestamp")) return timestamp(Of::timestamp);
    if (in_.take("timestamp_ltz")) return timestamp(Of::timestamp_ltz);
    refuse_missing_type(
        {"array", "multiset", "map", "time", "bytes", "binary", "varbinary", "raw", "variant", "interval"});
    if (in_.peek().kind != Token::Kind::word) in_.refuse_token("a type");
    const std::vector<std::string> types{"STRING", "VARCHAR",   "BOOLEAN",       "TINYINT", "SMALLINT",
                                         "INT",    "BIGINT",    "DECIMAL",       "FLOAT",   "DOUBLE",
                                         "DATE",   "TIMESTAMP", "TIMESTAMP_LTZ", "ROW"};
    const std::string_view written = in_.peek().written;
    in_.refuse(written, fmt::format("unknown type {}. {}", in_quotes(written), suggest(written, types)));
  }

  void refuse_missing_type(TokenReader::Words names) const {
    const Token& token = in_.peek();
    if (!is_one_of(token, names)) return;
    std::string_view instead = "Use STRING.";
    if (token.is("time")) instead = "Use TIMESTAMP, or STRING for a time of day.";
    if (token.is("interval")) instead = "Use a number, and multiply it, as in n * INTERVAL '1' SECOND.";
    if (is_one_of(token, {"array", "multiset", "map", "variant"})) {
      instead = "Use ROW<...> for known members, or STRING and read the JSON text with JSON_VALUE.";
    }
    in_.refuse_feature(token.written, as_keyword(token.value) + " type", instead);
  }

  TokenReader& in_;
};

}  // namespace

TypeSyntax read_type(TokenReader& reader) { return TypeParser(reader).type(0); }

}  // namespace weir
