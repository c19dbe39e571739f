#include "runtime/file/Manifest.h"

#include "runtime/file/JsonFields.h"
#include "runtime/file/ModuleFormat.h"

#include <algorithm>

namespace tenon::runtime {
namespace {

using namespace fields;

/// A bound may be beyond any memory.
int64_t parseExtent(const Json &value) {
  if (!value.is_number_unsigned() || value.get<uint64_t>() > INT64_MAX)
    invalid("a size is not a whole number from 0 to ", INT64_MAX);
  return value.get<int64_t>();
}

/// 0 unless there is one that memory could hold.
size_t optionalBound(const Json &object, const char *key) {
  size_t bound = object.contains(key) ? parseExtent(object[key]) : 0;
  return bound <= largestSize ? bound : 0;
}

Dimension parseSymbol(const Json &object) {
  return {.name = parseText(required(object, "name")),
          .min = object.contains("min") ? parseExtent(object["min"]) : 0,
          .max = object.contains("max") ? parseExtent(object["max"]) : INT64_MAX};
}

Dimension parseDimension(const Json &tensor, size_t axis, const std::vector<Dimension> &symbols) {
  const Json &extent = tensor["shape"][axis];
  if (!extent.is_string()) {
    auto size = static_cast<int64_t>(parseSize(extent));
    return {"", size, size, size};
  }
  Dimension dimension{parseText(extent), 0, INT64_MAX};
  if (dimension.name.empty())
    invalid("an open dimension has no name");
  if (auto symbol = std::ranges::find(symbols, dimension.name, &Dimension::name);
      symbol != symbols.end())
    dimension = *symbol;
  if (tensor.contains("max_shape"))
    dimension.max = parseExtent(tensor["max_shape"].at(axis));
  dimension.typical = parseExtent(required(tensor, "typical_shape").at(axis));
  return dimension;
}

std::optional<size_t> bytesWith(const TensorSpec &spec, int64_t Dimension::*extent) {
  size_t bytes = spec.type.bytes;
  for (const Dimension &dimension : spec.dimensions)
    if (__builtin_mul_overflow(bytes, dimension.*extent, &bytes) || bytes > largestSize)
      return std::nullopt;
  return bytes;
}

void parseState(const Json &object, TensorSpec &spec) {
  spec.outerAxis = optionalSize(object, "outer_axis");
  spec.grows = object.value("grows", false);
  spec.isConstant = !object.contains("output");
  spec.isPrepared = object.value("prepared", false);
  spec.hasInitialShape = object.contains("initial_shape");
  if ((spec.outerAxis || spec.grows) && spec.outerAxis >= spec.shape.size())
    invalid("the state '", spec.name, "' has no axis ", spec.outerAxis);
  for (size_t axis = 0; spec.hasInitialShape && axis < spec.shape.size(); ++axis) {
    const Json &extent = object["initial_shape"].at(axis);
    Dimension &dimension = spec.dimensions[axis];
    if (spec.shape[axis] != openExtent) {
      dimension.initial = spec.shape[axis];
    } else if (extent.is_object()) {
      dimension.initialInput = parseExtent(required(extent, "input"));
      dimension.initial = parseExtent(required(extent, "axis"));
    } else {
      dimension.initial = parseExtent(extent);
    }
  }
}

TensorSpec parseTensor(const Json &object, const std::vector<Dimension> &symbols) {
  std::string typeName = parseText(required(object, "dtype"));
  const ElementType *type = findType(typeName);
  if (!type)
    invalid("the type '", typeName, "' is unknown");
  TensorSpec spec{.name = parseText(required(object, "name")),
                  .type = *type,
                  .isFromData = object.value("from_data", false)};
  spec.dimensions = optionalList(object, "shape", [&](const Json &extent) {
    Dimension dimension = parseDimension(object, spec.shape.size(), symbols);
    spec.shape.push_back(extent.is_string() ? openExtent : dimension.typical);
    spec.isOpen |= extent.is_string();
    return dimension;
  });
  spec.maxBytes = bytesWith(spec, &Dimension::max);
  if (!spec.isOpen && !spec.maxBytes)
    invalid("the tensor '", spec.name, "' is too large");
  spec.bytes = bytesWith(spec, &Dimension::typical).value_or(largestSize);
  if (object.contains("outer_axis"))
    parseState(object, spec);
  return spec;
}

ByteRange parseRange(const Json &pair) { return {parseSize(pair.at(0)), parseSize(pair.at(1))}; }

Step parseStep(const Json &object) {
  return {parseText(required(object, "name")), optionalList(object, "nodes", parseText),
          optionalText(object, "failure"),     optionalSize(object, "tiles"),
          optionalSize(object, "work_group"),  optionalSize(object, "sizes")};
}

double parseWork(const Json &step) { return step.value("flops", 0.0) + step.value("bytes", 0.0); }

std::string parseCheck(const Json &object) { return parseText(required(object, "message")); }

size_t parseArena(const Json &object) { return optionalBound(object, "max_bytes"); }

Variant parseVariant(const Json &object) {
  std::vector<Dimension> symbols = optionalList(object, "symbols", parseSymbol);
  auto parsePort = [&](const Json &port) { return parseTensor(port, symbols); };
  Variant variant{.entry = optionalText(object, "entry"),
                  .features = optionalList(object, "features", parseText),
                  .inputs = optionalList(object, "inputs", parsePort),
                  .outputs = optionalList(object, "outputs", parsePort),
                  .state = optionalList(object, "state", parsePort),
                  .arenaBytes = optionalSize(object, "arena_bytes"),
                  .scratchBytes = optionalSize(object, "scratch_bytes"),
                  .steps = optionalList(object, "kernels", parseStep),
                  .weightRanges = optionalList(object, "weight_ranges", parseRange),
                  .arenaRanges = optionalList(object, "arena_ranges", parseRange),
                  .hasControlFlow = object.value("control_flow", false),
                  .takesSeed = object.value("seed_input", false),
                  .checks = optionalList(object, "checks", parseCheck),
                  .maxArenaBytes = optionalList(object, "arenas", parseArena),
                  .maxScratchBytes = optionalBound(object, "max_scratch_bytes")};
  for (const TensorSpec &output : variant.outputs)
    variant.outputExtents += output.shape.size();
  for (double work : optionalList(object, "kernels", parseWork))
    variant.work += work;
  return variant;
}

void checkRanges(const std::vector<ByteRange> &ranges, size_t bytes, const char *buffer) {
  for (ByteRange range : ranges)
    if (range.begin > range.end || range.end > bytes)
      invalid("a range of the ", buffer, " lies outside its memory");
}

void checkInitialShapes(const Variant &variant) {
  for (const TensorSpec &spec : variant.state)
    for (const Dimension &dimension : spec.dimensions)
      if (int64_t input = dimension.initialInput;
          input >= 0 && (input >= std::ssize(variant.inputs) ||
                         dimension.initial >= std::ssize(variant.inputs[input].shape)))
        invalid("the state '", spec.name, "' takes a size from an axis that no input has");
}

void checkVariant(const Variant &variant, const Variant &first, size_t weightBytes) {
  auto alike = [](const TensorSpec &left, const TensorSpec &right) {
    return left.name == right.name && left.type.code == right.type.code &&
           left.outerAxis == right.outerAxis;
  };
  if (!std::ranges::equal(variant.inputs, first.inputs, alike) ||
      !std::ranges::equal(variant.outputs, first.outputs, alike) ||
      !std::ranges::equal(variant.state, first.state, alike))
    invalid("its variants differ in the names or types of their tensors");
  if (variant.takesSeed != first.takesSeed)
    invalid("only some of its variants take a seed");
  if (!variant.isOpen &&
      (!variant.state.empty() || std::ranges::any_of(variant.inputs, &TensorSpec::isOpen) ||
       std::ranges::any_of(variant.outputs, &TensorSpec::isOpen)))
    invalid("it has open sizes, but does not require them");
  checkInitialShapes(variant);
  checkRanges(variant.weightRanges, weightBytes, "weights");
  if (!variant.isOpen)
    checkRanges(variant.arenaRanges, variant.arenaBytes, "arena");
}

/// A feature may change the meaning of any other field, so this comes first.
void checkRequirements(std::vector<std::string> names) {
  for (const char *known : {"open_sizes", "random", "state"})
    std::erase(names, known);
  if (!names.empty())
    fail(TENON_UNSUPPORTED,
         "needs features that this runtime lacks: ", join(names, ", ", std::identity()),
         "; update Tenon");
}

} // namespace

Manifest parseManifest(std::string_view json, size_t weightBytes) try {
  Json root = Json::parse(json.begin(), json.end());
  std::vector<std::string> requirements = optionalList(root, "requires", parseText);
  checkRequirements(requirements);
  const Json &target = required(root, "target");
  Manifest manifest{.format = parseSize(required(root, "format")),
                    .target = optionalText(target, "name"),
                    .arch = optionalText(target, "arch"),
                    .device = parseText(required(target, "device")),
                    .prefers = optionalText(target, "prefers"),
                    .deviceName = optionalText(target, "for_device"),
                    .extensions = optionalList(target, "extensions", parseText),
                    .threads = optionalSize(root, "threads"),
                    .variants = optionalList(root, "variants", parseVariant)};
  if (!format::isReadable(manifest.format))
    invalid("its format is ", manifest.format);
  if (manifest.variants.empty())
    invalid("it has no variant");
  for (size_t index = 0; index < manifest.variants.size(); ++index) {
    manifest.variants[index].index = index;
    manifest.variants[index].isOpen = std::ranges::count(requirements, "open_sizes");
    checkVariant(manifest.variants[index], manifest.variants.front(), weightBytes);
  }
  return manifest;
} catch (const Json::exception &error) {
  invalid(error.what());
}

} // namespace tenon::runtime
