#include "runtime/file/Manifest.h"

#include "runtime/file/JsonFields.h"
#include "runtime/file/ModuleFormat.h"

#include <algorithm>

namespace tenon::runtime {
namespace {

using namespace fields;

TensorSpec parseTensor(const Json &object) {
  std::string typeName = parseText(required(object, "dtype"));
  const ElementType *type = findType(typeName);
  if (!type)
    invalid("the type '", typeName, "' is unknown");
  TensorSpec spec{parseText(required(object, "name")), *type, {}, type->bytes};
  for (size_t extent : optionalList(object, "shape", parseSize)) {
    spec.shape.push_back(static_cast<int64_t>(extent));
    if (__builtin_mul_overflow(spec.bytes, extent, &spec.bytes) || spec.bytes > largestSize)
      invalid("the tensor '", spec.name, "' is too large");
  }
  return spec;
}

ByteRange parseRange(const Json &pair) { return {parseSize(pair.at(0)), parseSize(pair.at(1))}; }

Step parseStep(const Json &object) {
  return {parseText(required(object, "name")), optionalList(object, "nodes", parseText),
          optionalText(object, "failure"), optionalSize(object, "tiles"),
          optionalSize(object, "work_group")};
}

double parseWork(const Json &step) { return step.value("flops", 0.0) + step.value("bytes", 0.0); }

Variant parseVariant(const Json &object) {
  Variant variant{.entry = optionalText(object, "entry"),
                  .features = optionalList(object, "features", parseText),
                  .inputs = optionalList(object, "inputs", parseTensor),
                  .outputs = optionalList(object, "outputs", parseTensor),
                  .arenaBytes = optionalSize(object, "arena_bytes"),
                  .scratchBytes = optionalSize(object, "scratch_bytes"),
                  .steps = optionalList(object, "kernels", parseStep),
                  .weightRanges = optionalList(object, "weight_ranges", parseRange),
                  .arenaRanges = optionalList(object, "arena_ranges", parseRange)};
  for (double work : optionalList(object, "kernels", parseWork))
    variant.work += work;
  return variant;
}

void checkRanges(const std::vector<ByteRange> &ranges, size_t bytes, const char *buffer) {
  for (ByteRange range : ranges)
    if (range.begin > range.end || range.end > bytes)
      invalid("a range of the ", buffer, " lies outside its memory");
}

void checkVariant(const Variant &variant, const Variant &first, size_t weightBytes) {
  auto alike = [](const TensorSpec &left, const TensorSpec &right) {
    return left.name == right.name && left.type.code == right.type.code;
  };
  if (!std::ranges::equal(variant.inputs, first.inputs, alike) ||
      !std::ranges::equal(variant.outputs, first.outputs, alike))
    invalid("its variants differ in the names or types of their tensors");
  checkRanges(variant.weightRanges, weightBytes, "weights");
  checkRanges(variant.arenaRanges, variant.arenaBytes, "arena");
}

/// A feature may change the meaning of any other field, so this comes first. There are none yet.
void checkRequirements(const Json &root) {
  if (std::vector<std::string> names = optionalList(root, "requires", parseText); !names.empty())
    fail(TENON_UNSUPPORTED,
         "needs features that this runtime lacks: ", join(names, ", ", std::identity()),
         "; update Tenon");
}

} // namespace

Manifest parseManifest(std::string_view json, size_t weightBytes) try {
  Json root = Json::parse(json.begin(), json.end());
  checkRequirements(root);
  const Json &target = required(root, "target");
  Manifest manifest{.format = parseSize(required(root, "format")),
                    .target = optionalText(target, "name"),
                    .arch = optionalText(target, "arch"),
                    .device = parseText(required(target, "device")),
                    .prefers = optionalText(target, "prefers"),
                    .extensions = optionalList(target, "extensions", parseText),
                    .threads = optionalSize(root, "threads"),
                    .variants = optionalList(root, "variants", parseVariant)};
  if (!format::isReadable(manifest.format))
    invalid("its format is ", manifest.format);
  if (manifest.variants.empty())
    invalid("it has no variant");
  for (size_t index = 0; index < manifest.variants.size(); ++index) {
    manifest.variants[index].index = index;
    checkVariant(manifest.variants[index], manifest.variants.front(), weightBytes);
  }
  return manifest;
} catch (const Json::exception &error) {
  invalid(error.what());
}

void failInStep(const Step &step) {
  std::string where = step.nodes.empty() ? concat("kernel ", quote(step.name))
                                         : concat(step.nodes.size() == 1 ? "node " : "nodes ",
                                                  join(step.nodes, ", ", quote));
  fail(TENON_BAD_INPUT, where, ": ", step.failure.empty() ? "a check failed" : step.failure);
}

} // namespace tenon::runtime
