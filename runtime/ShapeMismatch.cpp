#include "runtime/ShapeMismatch.h"

#include "runtime/Error.h"

#include <algorithm>

namespace tenon::runtime {
namespace {

constexpr size_t mostInputsShown = 3, mostVariantsShown = 6;

/// Positions among the inputs.
using Positions = std::vector<size_t>;

Positions differences(const Variant &variant, Tensors inputs) {
  Positions differing;
  for (size_t position = 0; position < inputs.size(); ++position)
    if (!variant.inputs[position].admits(inputs[position]))
      differing.push_back(position);
  return differing;
}

std::string describeOthers(size_t count) {
  return count == 0   ? ""
         : count == 1 ? " (1 more input differs)"
                      : concat(" (", count, " more inputs differ)");
}

[[noreturn]] void failOnOnlyVariant(const Variant &variant, Tensors inputs) {
  Positions differing = differences(variant, inputs);
  const TensorSpec &spec = variant.inputs[differing.front()];
  fail(TENON_BAD_INPUT, "input ", quote(spec.name), " has shape ",
       describe(shapeOf(inputs[differing.front()])), ", but the module was compiled for ",
       describe(spec), describeOthers(differing.size() - 1));
}

/// The first few inputs that differ from the nearest variant. If those suit another variant, the
/// inputs disagree with each other, and one that rules that variant out is shown too.
Positions inputsToShow(std::span<const Variant *const> variants, const Variant &nearest,
                       Tensors inputs) {
  Positions shown = differences(nearest, inputs);
  shown.resize(std::min(shown.size(), mostInputsShown));
  for (const Variant *variant : variants) {
    Positions differing = differences(*variant, inputs);
    if (std::ranges::find_first_of(differing, shown) == differing.end())
      shown.insert(std::ranges::upper_bound(shown, differing.front()), differing.front());
  }
  return shown;
}

/// A line for each distinct set of shapes that the shown inputs may have, the nearest's first.
std::string describeVariants(std::span<const Variant *const> variants, const Variant &nearest,
                             const Positions &shown) {
  auto lineOf = [&](const Variant &variant) {
    return join(shown, ", ", [&](size_t position) {
      const TensorSpec &spec = variant.inputs[position];
      return concat(quote(spec.name), " ", describe(spec));
    });
  };
  std::vector<std::string> lines{lineOf(nearest)};
  for (const Variant *variant : variants)
    if (std::string line = lineOf(*variant); std::ranges::find(lines, line) == lines.end())
      lines.push_back(std::move(line));
  if (size_t count = lines.size(); count > mostVariantsShown) {
    lines.resize(mostVariantsShown);
    lines.push_back(concat("and ", count - mostVariantsShown, " more"));
  }
  return join(lines, "\n  ", [](const std::string &line) { return line; });
}

} // namespace

[[gnu::cold]] void failOnShapes(std::span<const Variant *const> variants, Tensors inputs) {
  if (variants.size() == 1)
    failOnOnlyVariant(*variants.front(), inputs);

  const Variant &nearest = *std::ranges::min(
      variants, {}, [&](const Variant *variant) { return differences(*variant, inputs).size(); });
  Positions shown = inputsToShow(variants, nearest, inputs);
  Positions hidden = differences(nearest, inputs);
  std::erase_if(hidden, [&](size_t position) { return std::ranges::count(shown, position); });
  std::string given = join(shown, ", ", [&](size_t position) {
    return concat(quote(nearest.inputs[position].name), " ", describe(shapeOf(inputs[position])));
  });
  fail(TENON_BAD_INPUT, "no variant has the input shapes ", given, describeOthers(hidden.size()),
       "; the module was compiled for:\n  ", describeVariants(variants, nearest, shown));
}

} // namespace tenon::runtime
