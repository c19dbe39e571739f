#include "runtime/file/Manifest.h"

#include "runtime/Error.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace tenon::runtime {
namespace {

using Json = nlohmann::json;

/// More than any machine can address, and small enough that sums of sizes cannot overflow.
constexpr size_t largestSize = size_t(1) << 48;

template <typename... Parts>
[[noreturn]] void invalid(const Parts &...parts) {
  fail(TENON_BAD_MODULE, parts...);
}

const Json &required(const Json &object, const char *key) {
  if (!object.contains(key))
    invalid("'", key, "' is missing");
  return object[key];
}

std::string parseText(const Json &value) { return value.get<std::string>(); }

size_t parseSize(const Json &value) {
  if (!value.is_number_unsigned() || value.get<size_t>() > largestSize)
    invalid("a size is not a whole number from 0 to ", largestSize);
  return value.get<size_t>();
}

std::string optionalText(const Json &object, const char *key) {
  return object.contains(key) ? parseText(object[key]) : "";
}

size_t optionalSize(const Json &object, const char *key) {
  return object.contains(key) ? parseSize(object[key]) : 0;
}

template <typename Parse>
auto optionalList(const Json &object, const char *key, Parse parse) {
  std::vector<decltype(parse(object))> items;
  if (!object.contains(key))
    return items;
  if (!object[key].is_array())
    invalid("'", key, "' is not a list");
  for (const Json &item : object[key])
    items.push_back(parse(item));
  return items;
}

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

Argument parseArgument(const Json &object) {
  static constexpr std::string_view spaces[] = {"input", "output", "weights", "arena", "failure"};
  std::string name = parseText(required(object, "space"));
  const auto *space = std::ranges::find(spaces, name);
  if (space == std::end(spaces))
    invalid("the space '", name, "' is unknown");
  return {static_cast<Argument::Space>(space - spaces), optionalSize(object, "index"),
          optionalSize(object, "offset"), optionalSize(object, "bytes")};
}

KernelLaunch parseLaunch(const Json &object) {
  KernelLaunch launch{
      parseText(required(object, "kernel")), optionalList(object, "global", parseSize),
      optionalList(object, "local", parseSize), optionalList(object, "arguments", parseArgument)};
  if (launch.global.empty() || launch.global.size() > 3 ||
      (!launch.local.empty() && launch.local.size() != launch.global.size()))
    invalid("the launch of '", launch.kernel, "' has the wrong number of sizes");
  return launch;
}

Step parseStep(const Json &object) {
  return {parseText(required(object, "name")), optionalList(object, "nodes", parseText),
          optionalText(object, "failure"), optionalSize(object, "tiles"),
          optionalList(object, "launches", parseLaunch)};
}

double parseWork(const Json &step) { return step.value("flops", 0.0) + step.value("bytes", 0.0); }

Variant parseVariant(const Json &object) {
  Variant variant{.entry = optionalText(object, "entry"),
                  .features = optionalList(object, "features", parseText),
                  .inputs = optionalList(object, "inputs", parseTensor),
                  .outputs = optionalList(object, "outputs", parseTensor),
                  .arenaBytes = optionalSize(object, "arena_bytes"),
                  .scratchBytes = optionalSize(object, "scratch_bytes"),
                  .steps = optionalList(object, "kernels", parseStep)};
  for (double work : optionalList(object, "kernels", parseWork))
    variant.work += work;
  return variant;
}

bool liesInside(const Argument &argument, const Variant &variant, size_t weightBytes) {
  size_t end = argument.offset + argument.bytes;
  switch (argument.space) {
  case Argument::Space::Input:
    return argument.index < variant.inputs.size() && end <= variant.inputs[argument.index].bytes;
  case Argument::Space::Output:
    return argument.index < variant.outputs.size() && end <= variant.outputs[argument.index].bytes;
  case Argument::Space::Weights:
    return end <= weightBytes;
  case Argument::Space::Arena:
    return end <= variant.arenaBytes;
  case Argument::Space::Failure:
    break;
  }
  return true;
}

void checkVariant(const Variant &variant, const Variant &first, size_t weightBytes) {
  auto alike = [](const TensorSpec &left, const TensorSpec &right) {
    return left.name == right.name && left.type.code == right.type.code;
  };
  if (!std::ranges::equal(variant.inputs, first.inputs, alike) ||
      !std::ranges::equal(variant.outputs, first.outputs, alike))
    invalid("its variants differ in the names or types of their tensors");
  for (const Step &step : variant.steps)
    for (const KernelLaunch &launch : step.launches)
      for (const Argument &argument : launch.arguments)
        if (!liesInside(argument, variant, weightBytes))
          invalid("an argument of '", launch.kernel, "' lies outside its memory");
}

} // namespace

Manifest parseManifest(std::string_view json, size_t weightBytes) try {
  Json root = Json::parse(json.begin(), json.end());
  const Json &target = required(root, "target");
  Manifest manifest{.target = optionalText(target, "name"),
                    .arch = optionalText(target, "arch"),
                    .device = parseText(required(target, "device")),
                    .prefers = optionalText(target, "prefers"),
                    .buildOptions = optionalText(target, "options"),
                    .extensions = optionalList(target, "extensions", parseText),
                    .threads = optionalSize(root, "threads"),
                    .variants = optionalList(root, "variants", parseVariant)};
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
