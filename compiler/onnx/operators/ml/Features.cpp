// The operators of ai.onnx.ml that prepare features for a model, or pass on what it gives.
#include "compiler/onnx/operators/Operators.h"
#include "compiler/onnx/operators/ml/Ngrams.h"
#include "compiler/onnx/operators/ml/Scores.h"
#include "compiler/onnx/tensors/Bodies.h"

namespace tenon::onnx {
namespace {

/// `numbers`, of which there must be one for each feature of `x`, or one for all.
Tensor perFeature(const Tensor &x, const Tensor &numbers, StringRef role) {
  Extent count = numbers.extent(0);
  require(count == 1 || x.extent(-1).isOpen() || count == x.extent(-1),
          "it has {0} {1} for {2} features", count, role, x.extent(-1));
  return castTo(numbers, x.type);
}

Tensor floats(const Node &node, StringRef name) {
  return constant(node.graph(), DType::Float32, node.reals(name));
}

Tensor scaler(const Node &node) {
  Tensor x = node.input(0);
  if (x.type != DType::Float64)
    x = castTo(x, DType::Float32);
  if (node.has("offset"))
    x = x - perFeature(x, floats(node, "offset"), "offsets");
  if (node.has("scale"))
    x = x * perFeature(x, floats(node, "scale"), "scales");
  return castTo(x, DType::Float32);
}

Tensor imputer(const Node &node) {
  Tensor x = node.input(0);
  Tensor given = isFloat(x.type) ? floats(node, "imputed_value_floats")
                                 : constant(node.graph(), node.integers("imputed_value_int64s"));
  double real = node.real("replaced_value_float", 0);
  int64_t integer = node.integer("replaced_value_int64", 0);
  return map(x, perFeature(x, given, "imputed values"), [&](Expr it, Expr imputed) {
    if (!it.isFloat())
      return select(equal(it, integer), imputed, it);
    return select(std::isnan(real) ? isNan(it) : equal(it, real), imputed, it);
  });
}

Tensor normalizer(const Node &node) {
  Tensor x = castTo(asRows(node.input(0)), DType::Float32);
  StringRef kind = node.choice("norm", {"MAX", "L1", "L2"});
  Tensor norm = kind == "MAX"  ? reduce(Combiner::Max, x, 1)
                : kind == "L1" ? reduce(Combiner::Sum, map(x, abs), 1)
                               : map(reduce(Combiner::Sum, x * x, 1), sqrt);
  Tensor y = map(x, norm, [](Expr it, Expr by) { return select(equal(by, 0), it, it / by); });
  return reshape(y, node.input(0).shape());
}

Tensor binarizer(const Node &node) {
  Tensor x = node.input(0);
  double threshold = node.real("threshold", 0);
  Tensor above = mapTo(DType::Bool, isFloat(x.type) ? x : castTo(x, DType::Float64),
                       [&](ArrayRef<Expr> it) { return it[0] > threshold; });
  return castTo(above, x.type);
}

Tensor arrayFeatureExtractor(const Node &node) {
  Tensor x = node.input(0);
  Tensor indices = checkBetween(flatten(node.input(1)), 0, x.extent(-1) - 1, "an index");
  return gather(x.rank() == 1 ? unsqueeze(x, 0) : x, indices, -1);
}

Tensor featureVectorizer(const Node &node) {
  std::vector<Tensor> parts = node.inputs();
  Integers widths = node.integers("inputdimensions");
  require(widths.size() == parts.size(), "it has {0} inputs, but 'inputdimensions' lists {1}",
          parts.size(), widths.size());
  for (auto [part, width] : llvm::zip(parts, widths)) {
    require(width >= 0 && width <= limits::size, "an input cannot have {0} features", width);
    part = castTo(part.rank() == 1 ? asRows(part) : merge(part, 1, part.rank()), DType::Float32);
    part = pad(part, 1, 0, width - part.extent(1));
  }
  return concat(parts, 1);
}

Tensor oneHotEncoder(const Node &node) {
  require(node.texts("cats_strings").empty(), "strings are not supported");
  Graph &graph = node.graph();
  Tensor x = unsqueeze(castTo(node.input(0), DType::Int64), -1);
  Tensor hot = mapTo(DType::Bool, {x, constant(graph, node.integers("cats_int64s"))},
                     [](ArrayRef<Expr> it) { return equal(it[0], it[1]); });
  hot = castTo(hot, DType::Float32);
  if (node.flag("zeros", true))
    return hot;
  return map(hot, reduce(Combiner::Max, hot, -1), [&](Expr it, Expr any) {
    CheckOp::create(graph.builder, graph.location, isTrue(any),
                    "a value is none of the known categories");
    return it;
  });
}

/// A LabelEncoder's keys or values.
Tensor listed(const Node &node, const std::string &side) {
  if (node.has(side + "_tensor"))
    return flatten(node.tensor(side + "_tensor"));
  if (node.has(side + "_floats"))
    return floats(node, side + "_floats");
  require(node.has(side + "_int64s"), "strings are not supported");
  return constant(node.graph(), node.integers(side + "_int64s"));
}

/// As [1].
Tensor defaultLabel(const Node &node, DType type) {
  if (node.has("default_tensor"))
    return reshape(node.tensor("default_tensor"), Extent(1));
  return castTo(isFloat(type)
                    ? constant(node.graph(), DType::Float32, node.real("default_float", -0.0))
                    : constant(node.graph(), node.integer("default_int64", -1)),
                type);
}

/// As int64, equal just where the elements are, with every NaN equal to every other.
Tensor ordinalsOf(const Tensor &x) {
  if (!isFloat(x.type))
    return castTo(x, DType::Int64);
  DType type = x.type == DType::Float64 ? DType::Int64 : DType::Int32;
  return castTo(mapTo(type, x, [](ArrayRef<Expr> it) { return ordinalOf(it[0]); }), DType::Int64);
}

/// A binary search among the keys.
Tensor labelEncoder(const Node &node) {
  Graph &graph = node.graph();
  Tensor x = node.input(0), keys = listed(node, "keys"), values = listed(node, "values");
  checkSameType(x, keys);
  require(keys.shape() == values.shape(), "it has {0} keys and {1} values", keys.extent(0),
          values.extent(0));
  std::map<int64_t, int64_t> places; // of equal keys, the last counts
  for (auto [place, key] : llvm::enumerate(knownIntegers(ordinalsOf(keys))))
    places[key] = static_cast<int64_t>(place);
  Integers sorted(llvm::make_first_range(places)), order(llvm::make_second_range(places));
  int64_t count = std::ssize(sorted);

  // One entry more, which stands for every other key.
  sorted.push_back(0);
  values = concat({gather(values, constant(graph, order), 0), defaultLabel(node, values.type)}, 0);
  return generate(graph, values.type, x.shape(), ordinalsOf(x), {constant(graph, sorted), values},
                  [&](const Body &body) {
                    Expr key = body.inputs[0], end = body.integer(count);
                    auto keyAt = [&](Expr place) { return body.read(body.tables[0], place); };
                    Expr place = firstWhere(body, end, llvm::bit_width(places.size()),
                                            [&](Expr it) { return keyAt(it) >= key; });
                    return body.read(body.tables[1], select(equal(keyAt(place), key), place, end));
                  });
}

Tensor zipMap(const Node &node) { return asRows(node.floatInput(0)); }

} // namespace

Family featureOperators() {
  StringRef numeric = "Numbers only.";
  return {"Features for classical machine learning",
          {{"TfIdfVectorizer", tfIdfVectorizer, "", numeric},
           {"ai.onnx.ml.ArrayFeatureExtractor", arrayFeatureExtractor, "", numeric},
           {"ai.onnx.ml.Binarizer", binarizer},
           {"ai.onnx.ml.FeatureVectorizer", featureVectorizer},
           {"ai.onnx.ml.Imputer", imputer},
           {"ai.onnx.ml.LabelEncoder", labelEncoder, "", numeric},
           {"ai.onnx.ml.Normalizer", normalizer},
           {"ai.onnx.ml.OneHotEncoder", oneHotEncoder, "", numeric},
           {"ai.onnx.ml.Scaler", scaler},
           {"ai.onnx.ml.ZipMap", zipMap, "", "Gives a tensor, with a column for each class."}}};
}

} // namespace tenon::onnx
