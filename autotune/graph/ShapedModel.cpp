#include "autotune/graph/ShapedModel.h"

#include "compiler/ScheduleSource.h"

namespace tenon::autotune {
namespace {

int64_t valueAt(const Site &site, Answers answers) {
  std::optional<int64_t> answer = answers(site.key, *site.target);
  return answer && llvm::is_contained(site.values, *answer) ? *answer : site.byDefault;
}

/// Notes each question, and leaves every kernel its default schedule.
class SiteCollector : public ScheduleSource {
public:
  explicit SiteCollector(Answers answers) : answers_(answers) {}

  std::optional<Schedule> find(Workload, StringRef) override { return std::nullopt; }

  std::optional<int64_t> findValue(const GraphChoice &choice, StringRef key,
                                   const Target &target) override {
    auto [entry, isNew] = numbers_.try_emplace({key.str(), &target}, sites.size());
    if (isNew) {
      sites.push_back({key.str(), choice.name.str(), &target, choice.values, choice.byDefault});
      sites.back().value = valueAt(sites.back(), answers_);
    }
    Site &site = sites[entry->second];
    size_t known = site.nodes.size();
    for (Operation *kernel : llvm::make_filter_range(choice.site, isKernel))
      for (StringRef node : nodesOf(kernel->getLoc()))
        site.nodes.emplace(node);
    // A pass may ask about one place more than once.
    site.count += isNew || site.nodes.size() > known;
    return site.value;
  }

  std::vector<Site> sites;

private:
  Answers answers_;
  std::map<std::pair<std::string, const Target *>, size_t> numbers_;
};

} // namespace

Expected<ShapedModel> ShapedModel::load(const ModelRecipe &recipe, Answers answers) {
  SiteCollector collector(answers);
  CompileOptions options = recipe.options;
  options.schedules = &collector;
  Expected<std::unique_ptr<Model>> model = Model::load(recipe.source, options, recipe.inputs);
  if (!model)
    return model.takeError();
  (*model)->options.schedules = nullptr;
  return ShapedModel{std::move(*model), std::move(collector.sites)};
}

Error ShapedModel::reshape(const ModelRecipe &recipe, Answers answers) {
  if (llvm::all_of(sites, [&](const Site &site) { return valueAt(site, answers) == site.value; }))
    return Error::success();
  return load(recipe, answers).moveInto(*this);
}

} // namespace tenon::autotune
