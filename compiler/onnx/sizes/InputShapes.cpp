#include "compiler/onnx/sizes/InputShapes.h"

#include "compiler/onnx/ModelFile.h"
#include "compiler/onnx/sizes/Symbols.h"

#include "llvm/ADT/StringSet.h"

namespace tenon::onnx {
namespace {

using Input = proto::ValueInfoProto;
using Dimension = proto::TensorShapeProto::Dimension;
using Dims = std::map<std::string, Dim>;

const auto &dimensionsOf(const Input &input) { return input.type().tensor_type().shape().dim(); }
bool hasShape(const Input &input) { return input.type().tensor_type().has_shape(); }
bool isFixed(const Dimension &it) { return it.has_dim_value() && it.dim_value() >= 0; }
bool isFixed(const Dim &it) { return it.min && it.min == it.max; }
Dim fixedAt(int64_t size) { return {size, size, size}; }

/// Some exporters write a word for "unknown", which does not say that two sizes are equal.
bool isNamed(const Dimension &it) {
  return !llvm::is_contained({"", "?", "None", "-1"}, it.dim_param());
}

/// "x[0]"
std::string placeOf(const Input &input, size_t d) {
  return input.name() + "[" + std::to_string(d) + "]";
}

/// "[batch, 3, ?]"
std::string declaredShape(const Input &input) {
  SmallVector<std::string> parts;
  for (const Dimension &it : dimensionsOf(input))
    parts.push_back(isFixed(it)   ? std::to_string(it.dim_value())
                    : isNamed(it) ? it.dim_param()
                                  : "?");
  return "[" + llvm::join(parts, ", ") + "]";
}

std::string shown(ArrayRef<Dim> shape) {
  auto parts = llvm::map_range(
      shape, [](const Dim &it) { return isFixed(it) ? std::to_string(it.min.value_or(0)) : "?"; });
  return "[" + llvm::join(parts, ", ") + "]";
}

template <typename Names>
std::string listed(const Names &names) {
  return names.empty() ? "none" : "'" + llvm::join(names, "', '") + "'";
}

/// The names in a dimension's name, which exporters also write as a sum, such as "past + 1".
SmallVector<StringRef> termsOf(StringRef name) {
  return llvm::map_to_vector(llvm::split(name, '+'), [](StringRef term) { return term.trim(); });
}

/// What the file or `dims` says of dimension `d`. A sum counts only if all its terms are fixed:
/// "past + 1" is often the length of a mask that goes with any number of new tokens.
std::optional<Dim> sizeOf(const Input &input, size_t d, const Dims &dims) {
  const Dimension &dimension = dimensionsOf(input)[static_cast<int>(d)];
  if (isFixed(dimension))
    return fixedAt(dimension.dim_value());
  for (const std::string &name : {placeOf(input, d), dimension.dim_param()})
    if (auto found = dims.find(name); found != dims.end())
      return found->second;
  int64_t sum = 0;
  for (StringRef term : termsOf(dimension.dim_param())) {
    int64_t part = 0;
    if (auto found = dims.find(term.str()); found != dims.end() && isFixed(found->second))
      part = found->second.min.value_or(0);
    else if (term.getAsInteger(10, part) || part < 0)
      return std::nullopt;
    sum += std::min(part, limits::elements + 1);
  }
  return fixedAt(sum);
}

void checkNames(const proto::GraphProto &graph, const ImportOptions &options, const Dims &dims) {
  std::set<std::string> inputs, dimensions;
  for (const Input &input : graph.input()) {
    require(inputs.insert(input.name()).second, "the model has two inputs named '{0}'",
            input.name());
    for (auto [d, it] : llvm::enumerate(dimensionsOf(input))) {
      if (!isFixed(it) && !isNamed(it))
        dimensions.insert(placeOf(input, d));
      if (it.dim_param().empty())
        continue;
      dimensions.insert(it.dim_param());
      for (StringRef term : termsOf(it.dim_param()))
        if (!llvm::all_of(term, llvm::isDigit))
          dimensions.insert(term.str());
    }
  }
  auto checkInput = [&](const std::string &name) {
    require(inputs.contains(name), "the model has no input '{0}'; its inputs are {1}", name,
            listed(inputs));
  };
  llvm::for_each(llvm::make_first_range(options.shapes), checkInput);
  llvm::for_each(llvm::make_first_range(options.constants), checkInput);
  for (const auto &[name, size] : dims) {
    require(dimensions.contains(name),
            "no input has a dimension '{0}'; the named dimensions are {1}", name,
            listed(dimensions));
    require(size.min.value_or(0) >= 0, "dimension '{0}' cannot be {1}", name, size.min.value_or(0));
  }
}

std::optional<std::vector<Dim>> givenShape(const Input &input, const ImportOptions &options) {
  if (auto found = options.constants.find(input.name()); found != options.constants.end()) {
    auto sizes = llvm::map_range(found->second.shape, fixedAt);
    return std::vector<Dim>(sizes.begin(), sizes.end());
  }
  auto found = options.shapes.find(input.name());
  return found == options.shapes.end() ? std::nullopt : std::optional(found->second);
}

/// The sizes that both allow.
Dim intersection(const Dim &a, const Dim &b) {
  return {std::max(a.min, b.min), a.max && b.max ? std::min(a.max, b.max) : std::max(a.max, b.max),
          a.typical ? a.typical : b.typical};
}

/// `dims`, and what the shapes given for whole inputs say of named dimensions.
Dims withImpliedDims(const proto::GraphProto &graph, const ImportOptions &options,
                     const Dims &dims) {
  Dims all = dims;
  for (const Input &input : graph.input()) {
    std::optional<std::vector<Dim>> shape = givenShape(input, options);
    if (!shape || !hasShape(input))
      continue;
    bool fits = std::ssize(*shape) == dimensionsOf(input).size();
    for (size_t d = 0; fits && d < shape->size(); ++d) {
      const Dim &given = (*shape)[d];
      Dim both = intersection(given, sizeOf(input, d, dims).value_or(given));
      fits = !both.max || both.min <= both.max;
      if (const Dimension &dimension = dimensionsOf(input)[static_cast<int>(d)];
          !dimension.dim_param().empty() && (isNamed(dimension) || isFixed(given)))
        all.emplace(dimension.dim_param(), given);
    }
    require(fits, "input '{0}' was given shape {1}, but the model declares {2}{3}", input.name(),
            shown(*shape), declaredShape(input), dims.empty() ? "" : " and dims= binds its names");
  }
  return all;
}

/// A guess from the dimension's name, or else from its place.
int64_t typicalSizeOf(StringRef name, size_t d, size_t rank) {
  auto mentions = [&](ArrayRef<StringRef> words) {
    return llvm::any_of(words, [&](StringRef word) { return name.contains_insensitive(word); });
  };
  if (mentions({"batch"}))
    return typicalBatch;
  if (mentions({"seq", "len", "time", "step", "token", "frame"}))
    return typicalLength;
  if (d == 0 && rank > 1)
    return typicalBatch;
  return rank == 4 || mentions({"height", "width"}) ? typicalSide : typicalLength;
}

} // namespace

InputShapes inputShapes(const proto::GraphProto &graph, const ImportOptions &options,
                        size_t variant, Symbols &symbols) {
  Dims dims = variant < options.ranges.size() ? options.ranges[variant] : Dims();
  if (variant < options.dims.size())
    for (const auto &[name, size] : options.dims[variant])
      dims[name] = fixedAt(size);
  checkNames(graph, options, dims);
  dims = withImpliedDims(graph, options, dims);

  llvm::StringSet<> weights; // older exporters list each as an input too
  for (const proto::TensorProto &weight : graph.initializer())
    weights.insert(weight.name());
  for (const proto::SparseTensorProto &weight : graph.sparse_initializer())
    weights.insert(weight.values().name());

  InputShapes shapes;
  llvm::StringMap<Extent> declared;
  for (const Input &input : graph.input()) {
    if (weights.contains(input.name()) && !options.constants.contains(input.name()))
      continue;
    std::optional<std::vector<Dim>> given = givenShape(input, options);
    require(given || hasShape(input) || !input.type().has_tensor_type(),
            "the rank of input '{0}' is unknown: give its shape with --shape {0}=Nx..., or "
            "shapes={{'{0}': [N, ...]}, in which a tenon.Dim leaves a size open",
            input.name());
    size_t rank = given ? given->size() : dimensionsOf(input).size();
    Shape &shape = shapes.emplace_back(&input, Shape()).second;
    for (size_t d = 0; d < rank; ++d) {
      Dim size = hasShape(input) ? sizeOf(input, d, dims).value_or(Dim()) : Dim();
      bool named = hasShape(input) && isNamed(dimensionsOf(input)[static_cast<int>(d)]);
      if (given) {
        // Two inputs may be given different shapes, though the file names their sizes alike.
        const Dim &own = (*given)[d];
        Dim both = intersection(own, size);
        bool agrees = !both.max || both.min <= both.max;
        size = agrees ? both : own;
        named &= agrees;
      }
      if (isFixed(size)) {
        shape.push_back(size.min.value_or(0));
        continue;
      }
      std::string name =
          named ? dimensionsOf(input)[static_cast<int>(d)].dim_param() : placeOf(input, d);
      auto [entry, isNew] = declared.try_emplace(name);
      if (isNew)
        entry->second =
            symbols.declare(printable(name), size, typicalSizeOf(named ? name : "", d, rank));
      shape.push_back(entry->second);
    }
  }
  return shapes;
}

} // namespace tenon::onnx
