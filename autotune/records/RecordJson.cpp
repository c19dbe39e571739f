#include "autotune/records/RecordJson.h"

#include <cfloat>
#include <charconv>
#include <nlohmann/json.hpp>

namespace tenon::autotune {
namespace {

using Json = nlohmann::json;

constexpr int64_t formatVersion = 1;

constexpr llvm::StringLiteral stageNames[] = {"search", "final", "model"};
constexpr llvm::StringLiteral statusNames[] = {"ok",    "unbuildable", "crashed", "hung",
                                               "wrong", "untimed",     "replaced"};

/// Single precision is plenty, and prints briefly.
double shortened(double value) {
  if (value < FLT_MIN || value > FLT_MAX)
    return value;
  char text[32];
  double result = value;
  std::from_chars(text, std::to_chars(text, std::end(text), static_cast<float>(value)).ptr, result);
  return result;
}

/// Reads the fields of an object, and remembers the first that is missing or of the wrong kind.
class Fields {
public:
  Fields(const Json &object, std::string &problem) : object_(object), problem_(problem) {}

  bool has(const char *name) const { return object_.contains(name) && !object_[name].is_null(); }

  std::string text(const char *name) const {
    return expect(name, has(name) && object_[name].is_string(), "text")
               ? object_[name].get<std::string>()
               : "";
  }

  std::string optionalText(const char *name) const { return has(name) ? text(name) : ""; }

  double positive(const char *name) const {
    double value = has(name) && object_[name].is_number() ? object_[name].get<double>() : 0;
    return expect(name, value > 0 && std::isfinite(value), "a number above 0") ? value : 1;
  }

  int64_t whole(const char *name) const {
    double value = has(name) && object_[name].is_number() ? object_[name].get<double>() : -1;
    bool isWhole = value >= 0 && value <= INT32_MAX && value == std::floor(value);
    return expect(name, isWhole, "a whole number") ? static_cast<int64_t>(value) : 0;
  }

  bool flag(const char *name) const {
    return has(name) && expect(name, object_[name].is_boolean(), "true or false") &&
           object_[name].get<bool>();
  }

  template <typename Enum>
  Enum oneOf(const char *name, ArrayRef<llvm::StringLiteral> names) const {
    const auto *found = llvm::find(names, text(name));
    if (found == names.end())
      expect(name, false, "one of " + llvm::join(names, ", "));
    return static_cast<Enum>(found == names.end() ? 0 : found - names.begin());
  }

  std::vector<int32_t> integers(const char *name) const {
    auto isInteger = [](const Json &item) {
      return item.is_number() && item >= INT32_MIN && item <= INT32_MAX;
    };
    if (!has(name) ||
        !expect(name, object_[name].is_array() && llvm::all_of(object_[name], isInteger),
                "a list of 32-bit numbers"))
      return {};
    return object_[name].get<std::vector<int32_t>>();
  }

  Fields object(const char *name) const {
    bool isObject = expect(name, has(name) && object_[name].is_object(), "an object");
    return {isObject ? object_[name] : object_, problem_};
  }

  bool expect(const char *name, bool holds, StringRef kind) const {
    if (!holds && problem_.empty())
      problem_ = llvm::formatv("its field '{0}' must be {1}", name, kind);
    return holds;
  }

private:
  const Json &object_;
  std::string &problem_;
};

Conditions toConditions(const Fields &fields) {
  Conditions conditions{.threads = fields.whole("threads"),
                        .generator = fields.whole("generator"),
                        .disabledAlgorithms = fields.optionalText("disabled_algorithms")};
  if (fields.has("hardware")) {
    Fields hardware = fields.object("hardware");
    conditions.hardware = {hardware.text("name"), hardware.optionalText("driver")};
  }
  return conditions;
}

Record toRecord(const Fields &fields) {
  Record record{.key = fields.text("key")};
  auto schedule = llvm::expectedToOptional(Schedule::parse(fields.text("schedule")));
  fields.expect("schedule", schedule.has_value(), "like 'tiled rows=6 vectors=2'");
  record.schedule = schedule.value_or(Schedule{});
  Fields target = fields.object("target");
  record.platform = {target.text("arch"), target.text("device"), target.text("features")};
  record.conditions = toConditions(fields);
  record.stage = fields.oneOf<Stage>("stage", stageNames);
  record.status = fields.oneOf<Status>("status", statusNames);
  if (record.status == Status::Ok) {
    record.seconds = fields.positive("seconds");
    record.defaultSeconds = fields.positive("default_seconds");
  }
  if (fields.has("predicted_seconds"))
    record.predictedSeconds = fields.positive("predicted_seconds");
  if (fields.has("noise"))
    record.noise = fields.positive("noise");
  record.message = fields.optionalText("message");
  if (fields.has("time"))
    record.time = fields.positive("time");
  if (fields.has("group_limit"))
    record.groupLimit = fields.whole("group_limit");
  record.changesLayout = fields.flag("changes_layout");
  record.features = fields.integers("features");
  return record;
}

} // namespace

StringRef nameOf(Stage stage) { return stageNames[static_cast<int>(stage)]; }
StringRef nameOf(Status status) { return statusNames[static_cast<int>(status)]; }

std::string toJson(const Record &record) {
  const Platform &platform = record.platform;
  const Conditions &conditions = record.conditions;
  nlohmann::ordered_json line{{"format", formatVersion},
                              {"key", record.key},
                              {"schedule", record.schedule.str()},
                              {"stage", nameOf(record.stage).str()},
                              {"status", nameOf(record.status).str()}};
  if (record.status == Status::Ok) {
    line["seconds"] = shortened(record.seconds);
    line["default_seconds"] = shortened(record.defaultSeconds);
  }
  if (record.noise > 0)
    line["noise"] = shortened(record.noise);
  if (record.predictedSeconds > 0)
    line["predicted_seconds"] = shortened(record.predictedSeconds);
  if (record.changesLayout)
    line["changes_layout"] = true;
  if (!record.message.empty())
    line["message"] = record.message;
  line["threads"] = conditions.threads;
  line["generator"] = conditions.generator;
  if (!conditions.disabledAlgorithms.empty())
    line["disabled_algorithms"] = conditions.disabledAlgorithms;
  line["target"] = {
      {"arch", platform.arch}, {"device", platform.device}, {"features", platform.features}};
  if (conditions.hardware.isKnown())
    line["hardware"]["name"] = conditions.hardware.name;
  if (conditions.hardware.isKnown() && !conditions.hardware.driver.empty())
    line["hardware"]["driver"] = conditions.hardware.driver;
  if (record.groupLimit)
    line["group_limit"] = *record.groupLimit;
  if (record.time > 0)
    line["time"] = record.time;
  if (!record.features.empty())
    line["features"] = record.features;
  return line.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Expected<std::optional<Record>> recordFromJson(StringRef text) {
  Json json = Json::parse(text, nullptr, false);
  // The parser takes a zero byte for the end.
  if (json.is_discarded() || text.contains('\0'))
    return badInput("it is not valid JSON");
  if (!json.is_object())
    return badInput("it is not a JSON object");
  std::string problem;
  Fields fields(json, problem);
  if (fields.whole("format") > formatVersion)
    return std::nullopt;
  Record record = toRecord(fields);
  if (!problem.empty())
    return badInput("{0}", problem);
  return record;
}

Syntax syntaxOf(StringRef text) {
  if (text.contains('\0'))
    return Syntax::Invalid;
  try {
    std::ignore = Json::parse(text);
    return Syntax::Whole;
  } catch (const Json::parse_error &error) {
    return error.byte > text.size() ? Syntax::Cut : Syntax::Invalid;
  } catch (const Json::out_of_range &) {
    return Syntax::Invalid;
  }
}

} // namespace tenon::autotune
