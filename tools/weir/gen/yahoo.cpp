// The Yahoo Streaming Benchmark: ad events, and a table that says which campaign an ad belongs to.

#include "gen/stream.hpp"
#include "gen/workload.hpp"

namespace weir::gen {
namespace {

enum AdPurpose : std::uint8_t { ad_key, campaign_key, visitor_key, page_key, event_row };

constexpr std::int64_t ad_count = 1000;
constexpr std::int64_t campaign_count = 100;
constexpr std::array<std::string_view, 5> ad_types{"banner", "modal", "sponsored-search", "mail", "mobile"};
constexpr std::array<std::string_view, 3> event_types{"view", "click", "purchase"};

void write_events(const Settings& settings, const WriteRow& write) {
  const Zipf ads(ad_count, settings.skew);
  deliver_events(settings, event_row, every_event, [&](std::int64_t event, Timestamp time) {
    Random random(settings.seed, event_row, event);
    write({Label(Random(settings.seed, visitor_key, event)).text(),
           Label(Random(settings.seed, page_key, event)).text(),
           Label(Random(settings.seed, ad_key, ads.draw(random))).text(), random.one_of(ad_types),
           random.one_of(event_types), time, Label("192.0.2.", random.below(256)).text()});
  });
}

void write_ads(const Settings& settings, const WriteRow& write) {
  for (std::int64_t ad = 0; ad < ad_count; ++ad) {
    write({Label(Random(settings.seed, ad_key, ad)).text(),
           Label(Random(settings.seed, campaign_key, ad % campaign_count)).text()});
  }
}

}  // namespace

Workload yahoo() {
  Input events{.name = "events",
               .fields = {"user_id:string", "page_id:string", "ad_id:string", "ad_type:string", "event_type:string",
                          "event_time:timestamp", "ip_address:string"},
               .time = "event_time",
               .generate = write_events};
  Input ads{.name = "ads", .fields = {"ad_id:string", "campaign_id:string"}, .key = "ad_id", .generate = write_ads};
  return {.name = "yahoo",
          .summary = "The Yahoo Streaming Benchmark: ad views counted by campaign",
          .default_rate = 10'000,
          .default_format = "jsonl",
          .takes_skew = true,
          .inputs = {std::move(events), std::move(ads)},
          .query = R"toml([[join]]
with = "ads"
on = "events.ad_id = ads.ad_id"

[window]
length = "10s"

[[output]]
name = "campaigns"
where = "event_type = 'view'"
group_by = ["campaign_id"]
aggregate = ["count(*) as views"]
)toml"};
}

}  // namespace weir::gen
