#include "autotune/records/Conditions.h"

#include "ir/target/Dots.h"

namespace tenon::autotune {
namespace {

/// The names in the list `these` that the list `those` lacks.
std::string namesNotIn(StringRef these, StringRef those) {
  SmallVector<StringRef> names(llvm::split(these, ','));
  llvm::erase_if(names, [&](StringRef name) {
    return name.empty() || llvm::is_contained(llvm::split(those, ','), name);
  });
  return llvm::join(names, ", ");
}

std::string disabledAlgorithmsOf(Workload workload) {
  if (workload.target.disabledAlgorithms.empty())
    return "";
  Target unrestricted = workload.target;
  unrestricted.disabledAlgorithms.clear();
  std::set<StringRef> names;
  for (const Algorithm *algorithm : algorithmsFor({workload.op, unrestricted}))
    if (isDisabled(algorithm->name(), workload.target))
      names.insert(algorithm->name());
  return llvm::join(names, ",");
}

StringRef nameOf(const Platform &platform) {
  return platform.device == "cpu" ? platform.arch : platform.device;
}

} // namespace

Platform Platform::of(const Target &target) {
  constexpr const char *devices[] = {"cpu", "opencl:cpu", "opencl:gpu"};
  // Dot products change no float32 kernel, and a schedule that uses one has it in its name.
  std::vector<std::string> features = target.features;
  std::erase_if(features, isDotFeature);
  return {target.arch, devices[static_cast<int>(target.device)], llvm::join(features, ",")};
}

std::string Hardware::str() const { return driver.empty() ? name : name + " with " + driver; }

Conditions Conditions::of(Workload workload, const Hardware &hardware) {
  return {hardware, workload.target.threads, generatorVersion, disabledAlgorithmsOf(workload)};
}

Conditions Conditions::of(const Target &target, const Hardware &hardware) {
  return {hardware, target.threads, generatorVersion};
}

Conditions Conditions::assuming(const Hardware &own) const {
  return {hardware.isKnown() ? hardware : own, threads, generator, disabledAlgorithms};
}

bool isNearer(const Conditions &first, const Conditions &second, const Conditions &wanted) {
  auto distance = [&](const Conditions &measured) {
    return std::tuple(measured.hardware.name != wanted.hardware.name,
                      measured.hardware.driver != wanted.hardware.driver,
                      measured.disabledAlgorithms != wanted.disabledAlgorithms,
                      measured.threads != wanted.threads, measured.generator != wanted.generator,
                      std::abs(measured.threads - wanted.threads),
                      std::abs(measured.generator - wanted.generator));
  };
  return distance(first) < distance(second);
}

std::string describeDifference(const Conditions &measured, const Conditions &wanted) {
  SmallVector<std::string> parts;
  if (measured.hardware != wanted.hardware)
    parts.push_back(
        llvm::formatv("on {0}, not on {1}", measured.hardware.str(), wanted.hardware.str()));
  if (measured.threads != wanted.threads)
    parts.push_back(llvm::formatv("for {0} thread{1}, not {2}", measured.threads,
                                  measured.threads == 1 ? "" : "s", wanted.threads));
  if (measured.generator != wanted.generator)
    parts.push_back(llvm::formatv("with {0} generator (version {1}, not {2})",
                                  measured.generator < wanted.generator ? "an older" : "a newer",
                                  measured.generator, wanted.generator));
  std::string untried = namesNotIn(measured.disabledAlgorithms, wanted.disabledAlgorithms);
  if (!untried.empty())
    parts.push_back("without " + untried);
  return parts.empty() ? "" : "tuned " + llvm::join(parts, " and ");
}

std::string describeDifference(const Platform &measured, const Platform &wanted) {
  if (nameOf(measured) != nameOf(wanted))
    return llvm::formatv("tuned for another target ({0}, not {1})", nameOf(measured),
                         nameOf(wanted));
  if (std::string extra = namesNotIn(measured.features, wanted.features); !extra.empty())
    return llvm::formatv("tuned for another instruction set (with {0})", extra);
  return llvm::formatv("tuned for another instruction set (without {0})",
                       namesNotIn(wanted.features, measured.features));
}

} // namespace tenon::autotune
