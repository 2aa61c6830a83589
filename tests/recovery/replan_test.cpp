#include <fcntl.h>
#include <unistd.h>

#include <cstdint>
#include <string>
#include <vector>

#include "recovery/job.hpp"
#include "support/catch.hpp"

// The physical plan depends on how a job is run, and a checkpoint must fit every such plan.

namespace weir::test {
namespace {

/// While it lasts, standard input is this file.
class RedirectedInput {
 public:
  explicit RedirectedInput(const std::string& path) : saved_(dup(STDIN_FILENO)) {
    const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    dup2(file, STDIN_FILENO);
    close(file);
  }
  RedirectedInput(const RedirectedInput&) = delete;
  RedirectedInput& operator=(const RedirectedInput&) = delete;
  ~RedirectedInput() {
    dup2(saved_, STDIN_FILENO);
    close(saved_);
  }

 private:
  int saved_;
};

enum class Way : std::uint8_t { plain, from_standard_input, traced };

Stats run_until(Job& job, std::uint64_t rows, Way way) {
  const RedirectedInput input(job.path("a.csv"));
  std::vector<std::string> overrides;
  if (way == Way::from_standard_input) overrides.emplace_back("source.a.path=-");
  Options options = job.options();
  if (way == Way::traced) options.trace_key = "3";
  Engine engine(job.pipeline(overrides), options);
  while (rows_read(engine.stats()) < rows && engine.poll(TimePoint())) {
  }
  if (rows != UINT64_MAX) engine.stop();
  engine.finish();
  return engine.stats();
}

TEST_CASE("A job resumes under another plan") {
  for (const char* kind : {"inner", "left"}) {
    const Query query{
        "twelve slides", "a b",
        std::string("[time]\nlag = '150ms'\nmax_ahead = '1h'\n[window]\nlength = '600ms'\nslide = '50ms'\n"
                    "[[join]]\nwith = 'b'\non = 'a.k = b.k'\nkind = '") +
            kind +
            "'\n[[output]]\nname = 'totals'\npath = 'out/totals.csv'\ngroup_by = ['a.tag']\n"
            "aggregate = ['count(*) as n', 'sum(a.amount) as total', 'count_distinct(a.k) as keys']\n"};
    for (const Way other : {Way::from_standard_input, Way::traced}) {
      CAPTURE(kind, other);
      Job job(query, 300);
      const Stats unbroken = job.run_unbroken();
      const Answer expected = job.answer();
      run_until(job, rows_read(unbroken) / 4, Way::plain);
      CHECK(run_until(job, rows_read(unbroken) * 2 / 3, other).resumed_rows > 0);
      const Stats resumed = run_until(job, UINT64_MAX, Way::plain);
      CHECK(resumed.resumed_rows < rows_read(unbroken));
      CHECK(counts_of(resumed, false) == counts_of(unbroken, false));
      check_same(job.answer(), expected);
    }
  }
}

}  // namespace
}  // namespace weir::test
