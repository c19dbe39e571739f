#include "runtime/format1/Format1.h"

#include "runtime/file/JsonFields.h"
#include "runtime/file/Manifest.h"

namespace tenon::runtime::format1 {
namespace {

using namespace fields;
using Buffer = Argument::Buffer;

/// The compiler wrote one launch for each step, in one dimension.
const Json &only(const Json &object, const char *key) {
  const Json &list = required(object, key);
  if (!list.is_array() || list.size() != 1)
    invalid("'", key, "' is not a list of one");
  return list.front();
}

Argument readArgument(const Json &json, size_t weightBytes, Variant &variant) {
  std::string space = parseText(required(json, "space"));
  size_t index = optionalSize(json, "index"), offset = optionalSize(json, "offset");
  ByteRange range{offset, offset + optionalSize(json, "bytes")};
  auto fitsPort = [&](const std::vector<TensorSpec> &ports) {
    return index < ports.size() && range.end <= ports[index].bytes;
  };
  if (space == "input" && fitsPort(variant.inputs))
    return {Buffer::Input, index, offset};
  if (space == "output" && fitsPort(variant.outputs))
    return {Buffer::Output, index, offset};
  if (space == "weights" && range.end <= weightBytes) {
    variant.weightRanges.push_back(range);
    return {Buffer::Weights, 0, offset};
  }
  if (space == "arena" && range.end <= variant.arenaBytes) {
    variant.arenaRanges.push_back(range);
    return {Buffer::Arena, 0, offset};
  }
  invalid("an argument in ", quote(space), " lies outside its memory");
}

void readLaunch(const Json &json, size_t weightBytes, Step &step, Variant &variant) {
  step.workGroup = parseSize(only(json, "local"));
  if (step.workGroup == 0)
    invalid("a work-group is empty");
  Launch &launch = variant.format1Launches.emplace_back();
  launch.groups = parseSize(only(json, "global")) / step.workGroup;
  // The executor adds the failure flag, for every format.
  for (const Json &argument : required(json, "arguments"))
    if (optionalText(argument, "space") != "failure")
      launch.arguments.push_back(readArgument(argument, weightBytes, variant));
}

const void *startOf(const Argument &argument, const TenonCall &call) {
  switch (argument.buffer) {
  case Buffer::Input:
    return call.inputs[argument.index];
  case Buffer::Output:
    return call.outputs[argument.index];
  case Buffer::Weights:
    return call.weights;
  case Buffer::Arena:
    break;
  }
  return call.arena;
}

} // namespace

void readLaunches(std::string_view json, size_t weightBytes, Manifest &manifest) try {
  const Json root = Json::parse(json.begin(), json.end());
  for (Variant &variant : manifest.variants) {
    for (size_t step = 0; step < variant.steps.size(); ++step) {
      const Json &kernel = root["variants"][variant.index]["kernels"][step];
      readLaunch(only(kernel, "launches"), weightBytes, variant.steps[step], variant);
    }
  }
} catch (const Json::exception &error) {
  invalid(error.what());
}

int32_t runLaunches(const std::vector<Launch> &launches, const TenonCall &call) {
  std::vector<void *> addresses;
  for (int32_t step = 0; step < std::ssize(launches); ++step) {
    addresses.clear();
    for (const Argument &argument : launches[step].arguments)
      addresses.push_back(static_cast<char *>(const_cast<void *>(startOf(argument, call))) +
                          argument.offset);
    auto groups = static_cast<intptr_t>(launches[step].groups);
    if (call.host->launch(call.host, step, nullptr, addresses.data(), groups))
      return step + 1;
  }
  return 0;
}

} // namespace tenon::runtime::format1
