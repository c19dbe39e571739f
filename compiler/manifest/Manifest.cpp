#include "compiler/manifest/Manifest.h"

#include "ir/extents/Formula.h"
#include "runtime/file/ModuleFormat.h"

using llvm::json::Array;
using llvm::json::Object;

namespace tenon::manifest {
namespace {

template <typename Items, typename ToJson>
Array listOf(const Items &items, ToJson toJson) {
  Array list;
  for (const auto &item : items)
    list.push_back(toJson(item));
  return list;
}

/// Whether each of its symbols has a bound of its own.
bool isBounded(Extent extent) {
  SmallVector<Extent> symbols;
  extent.collectSymbols(symbols);
  return extent.highest() < INT64_MAX &&
         llvm::all_of(symbols, [](Extent symbol) { return symbol.highest() < largestSize; });
}

int64_t typicalSize(Extent extent) { return std::max<int64_t>(extent.typical(), 0); }
int64_t largestOf(Extent extent) { return std::max<int64_t>(extent.highest(), 0); }

llvm::json::Value extentJson(Extent extent) {
  if (extent.isFixed())
    return extent.fixed();
  return toUtf8(extent.str());
}

Object portJson(const Port &port) {
  Object json{
      {"name", port.name}, {"dtype", port.dtype}, {"shape", listOf(port.shape, extentJson)}};
  if (!isFixed(port.shape)) {
    json["typical_shape"] = listOf(port.shape, typicalSize);
    if (llvm::all_of(port.shape, isBounded))
      json["max_shape"] = listOf(port.shape, largestOf);
  }
  if (port.isFromData)
    json["from_data"] = true;
  if (port.isLastPosition)
    json["last_position"] = true;
  if (port.limit)
    json["limit"] = *port.limit;
  return json;
}

llvm::json::Value initialExtentJson(const InitialExtent &extent) {
  if (!extent.input)
    return extent.number;
  return Object{{"input", *extent.input}, {"axis", extent.axis}};
}

Object stateJson(const StateTensor &tensor) {
  Object json = portJson(tensor.port);
  json["outer_axis"] = tensor.outerAxis;
  json["grows"] = tensor.grows;
  json["in_place"] = tensor.isInPlace;
  if (!tensor.output.empty())
    json["output"] = tensor.output;
  if (tensor.isPrepared)
    json["prepared"] = true;
  if (tensor.initialShape)
    json["initial_shape"] = listOf(*tensor.initialShape, initialExtentJson);
  return json;
}

Object argumentJson(const Argument &argument) {
  if (argument.buffer == BufferKind::Input || argument.buffer == BufferKind::Output)
    return Object{{"space", argument.buffer == BufferKind::Input ? "input" : "output"},
                  {"index", argument.index},
                  {"offset", typicalSize(argument.offset)}};
  return Object{{"space", argument.buffer == BufferKind::Weights ? "weights" : "arena"},
                {"offset", typicalSize(argument.offset)},
                {"bytes", typicalSize(argument.range.bytes)}};
}

Object launchJson(const Kernel::OpenCl &step, bool canFail) {
  Array arguments = listOf(step.launch.arguments, argumentJson);
  if (canFail)
    arguments.push_back(Object{{"space", "failure"}});
  return Object{{"kernel", step.launch.kernel},
                {"global", Array{typicalSize(step.launch.tasks) * step.workGroup}},
                {"local", Array{step.workGroup}},
                {"arguments", std::move(arguments)}};
}

Object kernelJson(const Kernel &kernel) {
  Object json{
      {"name", kernel.name},   {"kind", kernel.kind},         {"nodes", Array(kernel.nodes)},
      {"key", kernel.key},     {"schedule", kernel.schedule}, {"sparse", kernel.sparse},
      {"tuned", kernel.tuned}, {"tiles", kernel.tasks},       {"vector_width", kernel.vectorWidth},
      {"flops", kernel.flops}, {"bytes", kernel.bytes},       {"failure", kernel.failure}};
  if (const std::optional<SparseWeight> &sparsity = kernel.sparsity)
    json["sparsity"] = Object{{"weight", sparsity->weight},
                              {"density", sparsity->density},
                              {"block", Array(sparsity->block)},
                              {"reason", sparsity->reason}};
  if (kernel.pinned)
    json["pinned"] = true;
  if (kernel.sizes > 0)
    json["sizes"] = kernel.sizes;
  if (kernel.repeats)
    json["repeats"] = *kernel.repeats;
  if (kernel.openCl) {
    json["work_group"] = kernel.openCl->workGroup;
    json["launches"] = Array{launchJson(*kernel.openCl, !kernel.failure.empty())};
  }
  return json;
}

Array rangeJson(const std::array<int64_t, 2> &range) { return Array(range); }

Object symbolJson(Extent extent) {
  const Symbol &symbol = *extent.symbol();
  Object json{{"name", toUtf8(symbol.name)}, {"min", symbol.min}, {"typical", symbol.typical}};
  if (isBounded(extent))
    json["max"] = symbol.max;
  return json;
}

Object arenaJson(Extent bytes) {
  Object json{{"bytes", typicalSize(bytes)}};
  if (isBounded(bytes))
    json["max_bytes"] = largestOf(bytes);
  return json;
}

void addOpenSizes(const OpenSizes &open, Object &variant) {
  variant["symbols"] = listOf(open.symbols, symbolJson);
  variant["checks"] =
      listOf(open.checks, [](StringRef message) { return Object{{"message", toUtf8(message)}}; });
  variant["arenas"] = listOf(open.arenas, arenaJson);
  int64_t arenaBytes = 0, scratchBytes = 0, mostScratchBytes = 0;
  for (Extent bytes : open.arenas)
    arenaBytes = saturatingAdd(arenaBytes, typicalSize(bytes));
  for (Extent bytes : open.scratchBytes) {
    scratchBytes = std::max(scratchBytes, typicalSize(bytes));
    mostScratchBytes = std::max(mostScratchBytes, largestOf(bytes));
  }
  variant["arena_bytes"] = arenaBytes;
  variant["scratch_bytes"] = scratchBytes;
  if (llvm::all_of(open.scratchBytes, isBounded))
    variant["max_scratch_bytes"] = mostScratchBytes;
  if (open.hasControlFlow)
    variant["control_flow"] = true;
}

Object variantJson(const Variant &variant) {
  Object dims;
  for (const auto &[name, size] : variant.dims)
    dims[name] = size;
  Object json{{"entry", variant.entry},
              {"features", Array(variant.features)},
              {"dims", std::move(dims)},
              {"inputs", listOf(variant.inputs, portJson)},
              {"outputs", listOf(variant.outputs, portJson)},
              {"arena_bytes", variant.arenaBytes},
              {"scratch_bytes", variant.scratchBytes},
              {"kernels", listOf(variant.kernels, kernelJson)},
              {"elided", Array(variant.elided)}};
  if (variant.open)
    addOpenSizes(*variant.open, json);
  if (!variant.state.empty())
    json["state"] = listOf(variant.state, stateJson);
  if (variant.takesSeed)
    json["seed_input"] = true;
  if (!variant.weightRanges.empty())
    json["weight_ranges"] = listOf(variant.weightRanges, rangeJson);
  if (!variant.arenaRanges.empty())
    json["arena_ranges"] = listOf(variant.arenaRanges, rangeJson);
  return json;
}

Object targetJson(const TargetInfo &target) {
  Object json{
      {"name", target.name}, {"arch", target.arch}, {"cpu", target.cpu}, {"device", target.device}};
  if (!target.prefers.empty())
    json["prefers"] = target.prefers;
  if (!target.forDevice.empty())
    json["for_device"] = target.forDevice;
  if (target.storesHalves)
    json["precision"] = "float16";
  if (!target.extensions.empty())
    json["extensions"] = Array(target.extensions);
  return json;
}

Object listingsJson(const std::map<std::string, Listing> &listings) {
  Object json;
  for (const auto &[name, listing] : listings) {
    Object knobs;
    for (const auto &[knob, values] : listing.knobs)
      knobs[knob] = Array(values);
    json[name] = Object{{"algorithms", Array(listing.algorithms)},
                        {"knobs", std::move(knobs)},
                        {"loops", listing.loops}};
  }
  return json;
}

Array requiredFeatures(ArrayRef<Variant> variants) {
  Array features;
  if (llvm::any_of(variants, [](const Variant &variant) { return variant.open.has_value(); }))
    features.push_back("open_sizes");
  if (llvm::any_of(variants, std::mem_fn(&Variant::takesSeed)))
    features.push_back("random");
  if (llvm::any_of(variants, [](const Variant &variant) { return !variant.state.empty(); }))
    features.push_back("state");
  return features;
}

} // namespace

std::string toUtf8(StringRef name) {
  return llvm::json::isUTF8(name) ? name.str() : llvm::json::fixUTF8(name);
}

llvm::json::Value toJSON(const Module &module) {
  return Object{{"format", format::version},
                {"requires", requiredFeatures(module.variants)},
                {"producer", module.producer},
                {"target", targetJson(module.target)},
                {"threads", module.threads},
                {"variants", listOf(module.variants, variantJson)},
                {"listings", listingsJson(module.listings)}};
}

} // namespace tenon::manifest
