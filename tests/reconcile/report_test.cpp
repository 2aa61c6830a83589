#include <string>

#include "reconcile/shop.hpp"
#include "support/catch.hpp"

using namespace weir::test;

namespace {

/// The last row is late. Without it, the first window has 3 of 4 rows and 99 of 100.
class Meter : public Folder {
 public:
  Meter() {
    write("in.csv", "k,x,at\na,33,1\na,33,2\na,33,3\nb,0.1,10\nb,0.2,11\nb,-0.3,12\na,1,4\n");
    write("p.toml", R"([[source]]
name = "in"
path = "in.csv"
fields = ["k:string", "x:float", "at:timestamp"]
time = "at"
[window]
length = "10ms"
[[output]]
name = "out"
group_by = ["k"]
aggregate = ["count(*) as n", "sum(x) as total"]
)");
  }

  Outcome against(int status, const std::string& rows, Words arguments = {}) const {
    write("got.csv", (rows.starts_with('+') ? "op," : "") + std::string("windowStart,windowEnd,k,n,total\n") + rows);
    arguments.insert(arguments.end(), {"--against", "got.csv"});
    return expect(status, "reconcile", arguments);
  }
};

const std::string header = "op,windowStart,windowEnd,k,n,total\n";
const std::string short_by_one = "0,10,a,3,99\n10,20,b,3,0\n";

void check_mentions(const Outcome& outcome, const Words& mentions) {
  CAPTURE(outcome.err);
  for (const std::string& mention : mentions) {
    CAPTURE(mention);
    CHECK(outcome.err.find(mention) != std::string::npos);
  }
}

}  // namespace

TEST_CASE("the report names the windows that differ and the errors of each aggregate") {
  const Outcome outcome = Meter().against(3, short_by_one);
  CHECK(outcome.out == header + "-,0,10,a,3,99\n+,0,10,a,4,100\n");
  check_mentions(outcome,
                 {"window 0 (", "k \"a\": n 3 should be 4 (off by 1, 25%); total 99 should be 100 (off by 1, 1%)",
                  "windows: 1 of 2 differ", "1 right, 1 wrong, 0 missing, 0 extra", "7 read, 7 used"});
}

TEST_CASE("a tolerance lets aggregates be off, and never a row be missing") {
  const Meter meter;
  meter.against(3, short_by_one, {"--tolerance", "0.24"});
  meter.against(3, short_by_one, {"--absolute-tolerance", "0.9"});
  for (const Words& enough : {Words{"--tolerance", "0.25"}, {"--tolerance", "25%"}, {"--absolute-tolerance", "1"}}) {
    const Outcome outcome = meter.against(0, short_by_one, enough);
    CHECK(outcome.out == header);
    check_mentions(outcome, {"1 within the tolerance", "25%"});
  }
  CHECK(meter.against(3, "10,20,b,3,0\n", {"--tolerance", "500%"}).out == header + "+,0,10,a,4,100\n");
  meter.against(3, "0,10,a,4,\n10,20,b,3,0\n", {"--tolerance", "500%"});
}

TEST_CASE("floats are equal up to rounding, and repeated rows are counted") {
  const Meter meter;
  meter.against(0, "0,10,a,4,100.00000000000003\n10,20,b,3,-1e-17\n");
  meter.against(0, ",,,,\n0,10,a,4,100\r\n10,20,b,3,0\n,,,,\n");
  meter.against(3, "0,10,a,4,100.0001\n10,20,b,3,0\n");
  CHECK(meter.against(3, "0,10,a,4,100\n0,10,a,1,1\n0,10,a,4,100\n10,20,b,3,0\n").out ==
        header + "-,0,10,a,1,1\n-,0,10,a,4,100\n");
  CHECK(meter.against(3, "+,0,10,a,4,100\n-,0,10,a,3,99\n+,10,20,b,3,0\n").out == header + "+,0,10,a,3,99\n");
}

TEST_CASE("what cannot be reconciled is refused") {
  const Meter meter;
  check_mentions(meter.expect(2, "reconcile"), {"standard output", "--against"});
  check_mentions(meter.against(2, "", {"--set", "source.in.time=''"}), {"processing time"});
  check_mentions(meter.against(2, "", {"--output", "uot"}), {"Did you mean \"out\""});
  check_mentions(meter.against(2, "", {"--apply"}), {"database output"});
  check_mentions(meter.against(2, "", {"--tolerance", "some"}), {"0.01 or 1%"});
  check_mentions(meter.against(2, "", {"--memory", "1KiB"}), {"64KiB"});
  check_mentions(meter.against(2, "", {"--set", "output.out.group_by=k as op"}), {"\"op\""});
  check_mentions(meter.against(1, "0,10,a,four,100\n"), {"got.csv:2", "four"});
  check_mentions(meter.against(1, "+,0,10,a,4,100\nx,0,10,a,4,100\n"), {"got.csv:3", "op"});
  check_mentions(meter.expect(1, "reconcile", {"--against", "in.csv"}), {"in.csv", "no column \"windowStart\""});
  check_mentions(meter.expect(1, "reconcile", {"--against", "absent.csv"}), {"--against absent.csv: there is no"});
  const Outcome url = meter.expect(2, "reconcile", {"--against", "mysql://me:hunter2@127.0.0.1/db"});
  check_mentions(url, {"--set output.out.database"});
  CHECK(url.err.find("hunter2") == std::string::npos);
}

TEST_CASE("the rows of one file have an offline answer without event time, if no clock plays a part") {
  const Meter meter;
  const Words by_arrival{"--set", "source.in.time=''", "--set", "window.length=4"};
  meter.against(0, "1,4,a,3,99\n1,4,b,1,0.1\n5,7,b,2,-0.1\n5,7,a,1,1\n", by_arrival);
}
