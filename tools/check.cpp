#include <weir/pipeline.hpp>

#include "commands.hpp"
#include "console.hpp"
#include "pipeline_argument.hpp"

namespace weir::cli {
namespace {

class Check final : public Command {
 public:
  Usage usage() override {
    return {.name = "check",
            .summary = "Validate a pipeline and print its plan",
            .options = {pipeline_.path_option(), pipeline_.set_option()},
            .examples = {"weir check pipeline.toml"}};
  }

  int run() override {
    const Pipeline pipeline(pipeline_.load());
    print(pipeline.explain());
    return status_done;
  }

 private:
  PipelineArgument pipeline_;
};

}  // namespace

std::unique_ptr<Command> make_check() { return std::make_unique<Check>(); }

}  // namespace weir::cli
