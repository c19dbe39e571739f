#include "autotune/model/Booster.h"

#include <xgboost/c_api.h>

namespace tenon::autotune {
namespace {

using Handle = std::shared_ptr<void>;

constexpr const char *versionAttribute = "tenon_features";

Error lastError() {
  return fail(Fault::System, "XGBoost failed: {0}", StringRef(XGBGetLastError()).split('\n').first);
}

Expected<Handle> createMatrix(ArrayRef<const Features *> rows) {
  std::vector<float> values;
  for (const Features *row : rows)
    values.insert(values.end(), row->begin(), row->end());
  DMatrixHandle matrix = nullptr;
  if (XGDMatrixCreateFromMat_omp(values.data(), rows.size(), featureCount, NAN, &matrix, 1) != 0)
    return lastError();
  return Handle(matrix, XGDMatrixFree);
}

Expected<Handle> createBooster(DMatrixHandle matrix) {
  BoosterHandle booster = nullptr;
  if (XGBoosterCreate(&matrix, matrix ? 1 : 0, &booster) != 0)
    return lastError();
  return Handle(booster, XGBoosterFree);
}

} // namespace

Expected<Booster> Booster::train(const Examples &examples, Size size) {
  Booster booster;
  if (examples.rows.empty())
    return booster;
  Expected<Handle> matrix = createMatrix(examples.rows);
  if (!matrix)
    return matrix.takeError();
  size_t count = examples.rows.size();
  if (XGDMatrixSetFloatInfo(matrix->get(), "label", examples.labels.data(), count) != 0 ||
      XGDMatrixSetFloatInfo(matrix->get(), "weight", examples.weights.data(), count) != 0)
    return lastError();
  if (Error error = createBooster(matrix->get()).moveInto(booster.handle_))
    return error;

  // Whatever differs between versions of XGBoost is spelled out. With more threads, OpenMP's would
  // still be spinning while candidates are timed.
  const std::pair<const char *, std::string> parameters[] = {
      {"validate_parameters", "1"},
      {"objective", "reg:squarederror"},
      {"tree_method", "exact"},
      {"base_score", "0"},
      {"seed", "0"},
      {"nthread", "1"},
      {"max_depth", std::to_string(size.depth)},
      {"eta", llvm::formatv("{0}e-3", std::lround(size.rate * 1000))},
      {"min_child_weight", "0.5"},
      {"colsample_bytree", "0.7"}};
  void *handle = booster.handle_.get();
  for (const auto &[name, value] : parameters)
    if (XGBoosterSetParam(handle, name, value.c_str()) != 0)
      return lastError();
  for (int tree = 0; tree < size.trees; ++tree)
    if (XGBoosterUpdateOneIter(handle, tree, matrix->get()) != 0)
      return lastError();
  return booster;
}

Expected<Booster> Booster::load(const std::string &path) {
  Booster booster;
  if (Error error = createBooster(nullptr).moveInto(booster.handle_))
    return error;
  void *handle = booster.handle_.get();
  const char *version = nullptr;
  int isFound = 0;
  if (XGBoosterLoadModel(handle, path.c_str()) != 0 ||
      XGBoosterSetParam(handle, "nthread", "1") != 0 ||
      XGBoosterGetAttr(handle, versionAttribute, &version, &isFound) != 0)
    return lastError();
  return isFound && version == std::to_string(featureVersion) ? booster : Booster();
}

Error Booster::save(const std::string &path) const {
  std::string version = std::to_string(featureVersion);
  if (XGBoosterSetAttr(handle_.get(), versionAttribute, version.c_str()) != 0 ||
      XGBoosterSaveModel(handle_.get(), path.c_str()) != 0)
    return lastError();
  return Error::success();
}

Expected<std::vector<float>> Booster::predict(ArrayRef<const Features *> rows) const {
  if (!handle_ || rows.empty())
    return std::vector<float>(rows.size());
  Expected<Handle> matrix = createMatrix(rows);
  if (!matrix)
    return matrix.takeError();
  constexpr const char *config = R"({"type": 0, "training": false, "iteration_begin": 0,
                                     "iteration_end": 0, "strict_shape": false})";
  const bst_ulong *shape = nullptr;
  bst_ulong rank = 0;
  const float *values = nullptr;
  if (XGBoosterPredictFromDMatrix(handle_.get(), matrix->get(), config, &shape, &rank, &values) !=
      0)
    return lastError();
  // XGBoost's buffer lasts only until its next call.
  return std::vector<float>(values, values + rows.size());
}

} // namespace tenon::autotune
