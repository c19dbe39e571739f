// Random formulas against plain integer arithmetic: simplifying, bounding and printing one must not
// change what it means.
#include "ir/Ops.h"
#include "ir/support/Invariant.h"

#include "mlir/AsmParser/AsmParser.h"

#include <gtest/gtest.h>
#include <random>

namespace tenon {
namespace {

constexpr int64_t most = 9;

class Extents : public testing::Test {
protected:
  Extents() { context.loadDialect<TenonDialect>(); }

  Extent symbol(int64_t number, const char *name, int64_t min = 0, int64_t max = largestSize) {
    return Extent::of(&context, {number, name, min, max, std::max<int64_t>(min, 3)});
  }

  /// A formula of two symbols up to `most`, and its value at each pair of sizes.
  struct Sample {
    Extent formula;
    std::vector<int64_t> values;
  };

  Sample leaf() {
    int64_t kind = pick(3), number = pick(12) - 3;
    Sample sample{kind == 2 ? Extent(number) : symbol(kind, kind == 0 ? "a" : "b", 1, most), {}};
    for (int64_t a = 1; a <= most; ++a)
      for (int64_t b = 1; b <= most; ++b)
        sample.values.push_back(std::array{a, b, number}[kind]);
    return sample;
  }

  Sample draw(int depth) {
    if (depth == 0)
      return leaf();
    Sample left = draw(depth - 1), right = draw(static_cast<int>(pick(depth)));
    int64_t operation = pick(8), divisor = 1 + pick(5);
    auto apply = [&](Extent x, Extent y) {
      return std::array{x + y,
                        x - y,
                        x * y,
                        x / divisor,
                        x / maximum(y, 1),
                        minimum(x, y),
                        maximum(x, y),
                        ifEqual(x, 1, y, x)}[operation];
    };
    left.formula = apply(left.formula, right.formula);
    for (auto [x, y] : llvm::zip(left.values, right.values))
      x = apply(x, y).fixed();
    return left;
  }

  int64_t pick(int64_t count) { return static_cast<int64_t>(random() % count); }

  mlir::MLIRContext context;
  std::mt19937 random{1};
};

TEST_F(Extents, KeepTheirValuesAndBounds) {
  for (int trial = 0; trial < 400; ++trial) {
    auto [formula, values] = draw(3);
    for (int64_t at = 0; at < most * most; ++at) {
      auto sizeOf = [&](Extent symbol) {
        return Extent(1 + (symbol.symbol()->number == 0 ? at / most : at % most));
      };
      ASSERT_EQ(formula.substituted(sizeOf).fixed(), values[at]) << formula.str();
    }
    EXPECT_LE(formula.lowest(), *llvm::min_element(values)) << formula.str();
    EXPECT_GE(formula.highest(), *llvm::max_element(values)) << formula.str();
  }
}

TEST_F(Extents, AreOnlyProvedInOrderIfTheyAre) {
  int proofs = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    Sample a = draw(2), b = draw(2);
    if (!isSurelyAtMost(a.formula, b.formula))
      continue;
    ++proofs;
    EXPECT_TRUE(llvm::all_of_zip(a.values, b.values, std::less_equal()))
        << a.formula.str() << " <= " << b.formula.str();
  }
  EXPECT_GT(proofs, 200);
}

TEST_F(Extents, ParseAsTheyPrint) {
  for (int trial = 0; trial < 100; ++trial) {
    mlir::Attribute attribute = ExtentAttr::get(&context, draw(3).formula);
    std::string text;
    llvm::raw_string_ostream(text) << attribute;
    EXPECT_EQ(mlir::parseAttribute(text, &context), attribute) << text;
  }
}

TEST_F(Extents, SimplifyWhatModelsCompute) {
  Extent batch = symbol(0, "batch"), height = symbol(1, "height", 1);
  auto strided = [](Extent size, int64_t window) {
    return (size + window / 2 * 2 - window) / 2 + 1;
  };
  EXPECT_EQ(strided(height, 7), strided(height, 1));
  EXPECT_EQ(strided(strided(height, 3), 3).str(), "(height + 3) / 4");
  EXPECT_EQ(batch * height * 384 / (batch * 12), height * 32);
  EXPECT_EQ(minimum(height, INT64_MAX), height);
  EXPECT_TRUE(isSurelyAtMost(batch / 16 * 16, batch));
  EXPECT_TRUE(isSurelyBelow((strided(height, 1) - 1) * 2, height));
  EXPECT_FALSE(isSurelyAtMost(batch, height));
}

TEST_F(Extents, HaveNoNumberWhileOpen) {
  Error error = catchBugs([&] {
    std::ignore = symbol(0, "batch").fixed();
    return Error::success();
  });
  EXPECT_NE(toString(std::move(error)).find("the size batch is open"), std::string::npos);
}

} // namespace
} // namespace tenon
