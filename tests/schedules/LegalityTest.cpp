#include "compiler/Compilation.h"
#include "schedules/Algorithm.h"
#include "schedules/Description.h"

#include "mlir/Parser/Parser.h"

#include <gmock/gmock.h>

namespace tenon {
namespace {

using ::testing::HasSubstr;

class Schedules : public ::testing::Test {
protected:
  Operation *matmul(StringRef input, StringRef weight, StringRef result, StringRef value = "1.5") {
    std::string text = llvm::formatv(R"(
      func.func @main(%x: tensor<{0}xf32>) {{
        %w = tenon.constant dense<{3}> : tensor<{1}xf32>
        %y = tenon.matmul %x, %w : (tensor<{0}xf32>, tensor<{1}xf32>) -> tensor<{2}xf32>
        return
      })",
                                     input, weight, result, value);
    modules.push_back(mlir::parseSourceString<mlir::ModuleOp>(text, &compilation.context));
    return *cast<FuncOp>(modules.back()->front()).getOps<MatmulOp>().begin();
  }

  std::string refusal(function_ref<void(Schedule &)> spoil) {
    Workload workload{matmul("128x64", "64x96", "128x96"), target};
    Schedule schedule = chooseDefault(workload)->schedule;
    spoil(schedule);
    return toString(checkSchedule(workload, schedule).takeError());
  }

  CompileOptions options;
  Compilation compilation{options};
  Target target;
  std::vector<mlir::OwningOpRef<mlir::ModuleOp>> modules;
};

TEST_F(Schedules, PrintAndParse) {
  Schedule schedule{"tiled", {{"vectors", 2}, {"rows", 6}}};
  EXPECT_EQ(schedule.str(), "tiled rows=6 vectors=2");
  EXPECT_EQ(llvm::cantFail(Schedule::parse(schedule.str())), schedule);
  EXPECT_THAT(toString(Schedule::parse("tiled rows=six").takeError()), HasSubstr("'rows=six'"));
}

TEST_F(Schedules, AnIllegalOneSaysWhatWouldWork) {
  EXPECT_EQ(refusal([](Schedule &) {}), "");
  EXPECT_THAT(refusal([](Schedule &s) { s.name = "winograd"; }), HasSubstr("these can: tiled"));
  EXPECT_THAT(refusal([](Schedule &s) { s.values["rows"] = 0; }),
              HasSubstr("needs rows from 1 to 7"));
  EXPECT_THAT(refusal([](Schedule &s) { s.values["colour"] = 1; }),
              HasSubstr("the knobs are: rows"));
  EXPECT_THAT(refusal([](Schedule &s) { s.values["rows"] = s.values["vectors"] = 5; }),
              HasSubstr("needs 31 vector registers, and the target has 16"));
}

TEST_F(Schedules, OneFromAnOlderRecordGetsTheKnobsThatItLacks) {
  EXPECT_EQ(refusal([](Schedule &s) { s.values.erase("staging"); }), "");
  EXPECT_THAT(refusal([](Schedule &s) { s.values.erase("unroll"); }), HasSubstr("needs unroll"));

  // A B that is no weight has its panels staged, which rules out the other order of loops.
  Operation *op = matmul("96x96", "96x96", "96x96");
  op->setOperand(1, op->getOperand(0));
  Workload workload{op, target};
  Schedule old = unwrap(Schedule::parse(
      "tiled channel_block=0 column_blocks=1 partials=1 prefetch=1 prefetch_result=0 row_blocks=1 "
      "rows=6 rows_outer=1 unroll=8 vectors=2"));
  EXPECT_THAT(choose(workload, old).schedule.str(), HasSubstr("rows_outer=0 staging=1 streams=1"));
  old.values["staging"] = 1;
  EXPECT_THAT(toString(checkSchedule(workload, old).takeError()), HasSubstr("needs rows_outer=0"));
}

TEST_F(Schedules, EstimatesNameWhatTakesTheTime) {
  auto timeOf = [&](Operation *op) {
    Schedule schedule = chooseDefault({op, target})->schedule;
    return unwrap(checkSchedule({op, target}, schedule))->estimate({op, target}, schedule).time;
  };
  Operation *oneRow = matmul("1x2048", "2048x2048", "1x2048");
  Time square = timeOf(matmul("512x512", "512x512", "512x512")), thin = timeOf(oneRow);
  EXPECT_GT(square.compute, 10 * square.memory);
  EXPECT_GT(thin.memory, 5 * thin.compute);
  target.machine.memoryBytesPerCycle *= 2;
  EXPECT_DOUBLE_EQ(timeOf(oneRow).memory, thin.memory / 2);
}

TEST_F(Schedules, DefaultsFollowTheTarget) {
  Operation *op = matmul("336x512", "512x768", "336x768");
  auto accumulators = [&](const Target &machine) {
    Schedule schedule = chooseDefault({op, machine})->schedule;
    return schedule.values.at("rows") * schedule.values.at("vectors");
  };
  EXPECT_EQ(accumulators(target), 12);
  EXPECT_GE(accumulators({.lanes = 16, .registers = 32}), 20);
}

TEST_F(Schedules, TinyWorkWakesNoThread) {
  target.threads = 8;
  auto tiles = [&](Operation *op) {
    Schedule schedule = chooseDefault({op, target})->schedule;
    return llvm::cantFail(checkSchedule({op, target}, schedule))
        ->estimate({op, target}, schedule)
        .tasks;
  };
  EXPECT_EQ(tiles(matmul("1x63", "63x16", "1x16")), 1);
  EXPECT_GE(tiles(matmul("128x768", "768x768", "128x768")), 8);
}

TEST_F(Schedules, KeysIgnoreTheValuesOfDenseWeights) {
  EXPECT_EQ(keyOf(matmul("8x4", "4x2", "8x2", "0.1")), keyOf(matmul("8x4", "4x2", "8x2", "0.3")));
  EXPECT_NE(keyOf(matmul("8x4", "4x2", "8x2")), keyOf(matmul("8x5", "5x2", "8x2")));
}

} // namespace
} // namespace tenon
