// The C ABI: pools and modules.
#include "runtime/api/Boundary.h"
#include "runtime/cpu/Pool.h"
#include "runtime/system/ThreadLimit.h"

using namespace tenon::runtime;

int32_t tenon_abi_version(void) { return TENON_ABI_VERSION; }

TenonStatus tenon_pool_create(const TenonPoolOptions *given, TenonPool **pool) {
  return guard([&] {
    TenonPool *&result = resultIn(pool, "pool");
    TenonPoolOptions options = readOptions(given);
    int threads =
        options.threads ? options.threads : std::min(availableThreads(), Pool::maxThreads);
    result = new TenonPool{std::make_shared<Pool>(threads, options.parallel_for, options.user)};
  });
}

void tenon_pool_free(TenonPool *pool) { delete pool; }

template <typename Open>
static TenonStatus load(const TenonLoadOptions *given, TenonModule **module, Open open) {
  return guard([&] {
    TenonModule *&result = resultIn(module, "module");
    TenonLoadOptions options = readOptions(given);
    result = new TenonModule{std::make_shared<Module>(
        open(), LoadOptions{.threads = options.threads,
                            .inspectOnly = options.inspect_only != 0,
                            .pool = options.pool ? options.pool->pool : nullptr,
                            .device = options.device ? options.device : "",
                            .seed = options.seed ? std::optional(*options.seed) : std::nullopt})};
  });
}

TenonStatus tenon_module_load(const char *path, const TenonLoadOptions *options,
                              TenonModule **module) {
  return load(options, module, [&] { return ModuleFile::fromPath(&required(path, "path")); });
}

TenonStatus tenon_module_load_descriptor(int descriptor, const TenonLoadOptions *options,
                                         TenonModule **module) {
  return load(options, module, [&] { return ModuleFile::fromDescriptor(descriptor); });
}

TenonStatus tenon_module_load_memory(const void *bytes, size_t size,
                                     const TenonLoadOptions *options, TenonModule **module) {
  return load(options, module, [&] {
    return ModuleFile::fromMemory(
        {listOf(static_cast<const char *>(bytes), size, "bytes").data(), size});
  });
}

void tenon_module_free(TenonModule *module) { delete module; }

TenonStatus tenon_module_check_weights(const TenonModule *module) {
  return guard([&] { required(module, "module").module->file->checkWeights(); });
}

const char *tenon_module_manifest(const TenonModule *module) {
  return module ? module->module->file->manifestJson.c_str() : "";
}

size_t tenon_module_variant_count(const TenonModule *module) {
  return module ? module->module->variants.size() : 0;
}

size_t tenon_module_input_count(const TenonModule *module) {
  return module ? module->module->variants.front()->inputs.size() : 0;
}

size_t tenon_module_output_count(const TenonModule *module) {
  return module ? module->module->variants.front()->outputs.size() : 0;
}

size_t tenon_module_state_count(const TenonModule *module) {
  return module ? module->module->variants.front()->namedStateCount() : 0;
}

template <typename Item>
static const Item &itemAt(const std::vector<Item> &items, size_t index, const char *kind) {
  if (index >= items.size())
    fail(TENON_BAD_ARGUMENT, "there is no ", kind, " ", index, ": the module has ", items.size());
  return items[index];
}

static const Variant &variantAt(const TenonModule *module, size_t variant) {
  return *itemAt(required(module, "module").module->variants, variant, "variant");
}

static const TensorSpec &inputAt(const TenonModule *module, size_t variant, size_t index) {
  return itemAt(variantAt(module, variant).inputs, index, "input");
}

static const TensorSpec &outputAt(const TenonModule *module, size_t variant, size_t index) {
  return itemAt(variantAt(module, variant).outputs, index, "output");
}

static void describeTensor(const TensorSpec &spec, const char **name, TenonTensor *tensor) {
  if (name)
    *name = spec.name.c_str();
  if (tensor)
    *tensor = spec.view();
}

static void describeDimension(const TensorSpec &spec, size_t axis, TenonDimension *dimension) {
  if (axis >= spec.dimensions.size())
    fail(TENON_BAD_ARGUMENT, "there is no axis ", axis, ": ", quote(spec.name), " has ",
         spec.dimensions.size());
  const Dimension &found = spec.dimensions[axis];
  required(dimension, "dimension") = {found.name.empty() ? nullptr : found.name.c_str(), found.min,
                                      found.max, found.typical};
}

TenonStatus tenon_module_input(const TenonModule *module, size_t variant, size_t index,
                               const char **name, TenonTensor *tensor) {
  return guard([&] { describeTensor(inputAt(module, variant, index), name, tensor); });
}

TenonStatus tenon_module_output(const TenonModule *module, size_t variant, size_t index,
                                const char **name, TenonTensor *tensor) {
  return guard([&] { describeTensor(outputAt(module, variant, index), name, tensor); });
}

TenonStatus tenon_module_state(const TenonModule *module, size_t variant, size_t index,
                               const char **name, TenonTensor *tensor) {
  return guard([&] {
    const Variant &found = variantAt(module, variant);
    checkStateIndex(found, index);
    describeTensor(found.state[index], name, tensor);
  });
}

TenonStatus tenon_module_input_dimension(const TenonModule *module, size_t variant, size_t index,
                                         size_t axis, TenonDimension *dimension) {
  return guard([&] { describeDimension(inputAt(module, variant, index), axis, dimension); });
}

TenonStatus tenon_module_output_dimension(const TenonModule *module, size_t variant, size_t index,
                                          size_t axis, TenonDimension *dimension) {
  return guard([&] { describeDimension(outputAt(module, variant, index), axis, dimension); });
}
