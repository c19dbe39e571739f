#include "autotune/Records.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"

#include <charconv>
#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <sys/file.h>
#include <unistd.h>

namespace tenon::autotune {
namespace {

using Json = nlohmann::ordered_json;

constexpr int64_t formatVersion = 1;
constexpr llvm::StringLiteral opening = R"({"format":)", byteOrderMark = "\xEF\xBB\xBF";

constexpr llvm::StringLiteral stageNames[] = {"search", "final", "model"};
constexpr llvm::StringLiteral statusNames[] = {"ok",    "unbuildable", "crashed", "hung",
                                               "wrong", "untimed",     "replaced"};

/// Single precision is plenty, and prints briefly.
double shortened(double value) {
  char text[32];
  double result = value;
  std::from_chars(text, std::to_chars(text, std::end(text), static_cast<float>(value)).ptr, result);
  return result;
}

std::string toLine(const Record &record) {
  const Platform &platform = record.platform;
  Json line{{"format", formatVersion},
            {"key", record.key},
            {"schedule", record.schedule.str()},
            {"stage", nameOf(record.stage).str()},
            {"status", nameOf(record.status).str()}};
  if (record.status == Status::Ok) {
    line["seconds"] = shortened(record.seconds);
    line["default_seconds"] = shortened(record.defaultSeconds);
  }
  if (record.predictedSeconds > 0)
    line["predicted_seconds"] = shortened(record.predictedSeconds);
  if (record.changesLayout)
    line["changes_layout"] = true;
  if (!record.message.empty())
    line["message"] = record.message;
  line["threads"] = record.threads;
  line["generator"] = record.generator;
  line["target"] = {
      {"arch", platform.arch}, {"device", platform.device}, {"features", platform.features}};
  line["time"] = record.time;
  if (!record.features.empty())
    line["features"] = record.features;
  return line.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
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
    auto isInteger = [](const Json &item) { return item.is_number(); };
    if (!has(name) ||
        !expect(name, object_[name].is_array() && llvm::all_of(object_[name], isInteger),
                "a list of numbers"))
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

Record toRecord(const Fields &fields) {
  Record record{.key = fields.text("key")};
  auto schedule = llvm::expectedToOptional(Schedule::parse(fields.text("schedule")));
  fields.expect("schedule", schedule.has_value(), "like 'tiled rows=6 vectors=2'");
  record.schedule = schedule.value_or(Schedule{});
  Fields target = fields.object("target");
  record.platform = {target.text("arch"), target.text("device"), target.text("features")};
  record.threads = fields.whole("threads");
  record.generator = fields.whole("generator");
  record.stage = fields.oneOf<Stage>("stage", stageNames);
  record.status = fields.oneOf<Status>("status", statusNames);
  if (record.status == Status::Ok) {
    record.seconds = fields.positive("seconds");
    record.defaultSeconds = fields.positive("default_seconds");
  }
  if (fields.has("predicted_seconds"))
    record.predictedSeconds = fields.positive("predicted_seconds");
  if (fields.has("message"))
    record.message = fields.text("message");
  if (fields.has("time"))
    record.time = fields.positive("time");
  record.changesLayout = fields.flag("changes_layout");
  record.features = fields.integers("features");
  return record;
}

/// Without white space, a byte order mark, or the zeros that a power cut leaves.
StringRef bare(StringRef text) {
  text = text.trim(StringRef(" \t\r\0\x1a", 5));
  text.consume_front(byteOrderMark);
  text.consume_back(byteOrderMark);
  return text.trim();
}

/// Whether `text` is what is left of a record whose writing was cut short.
bool isCut(StringRef text) {
  return (text.starts_with(opening.take_front(2)) || opening.starts_with(text)) &&
         !Json::accept(text);
}

/// Where the last record of a line starts. Joining files puts several on one line, if the earlier
/// file lacks its last newline.
size_t lastStart(StringRef line) {
  size_t start = line.rfind(opening);
  return start == StringRef::npos || Json::accept(line) ? 0 : start;
}

void lock(int descriptor, int kind) { llvm::sys::RetryAfterSignal(-1, ::flock, descriptor, kind); }

} // namespace

StringRef nameOf(Stage stage) { return stageNames[static_cast<int>(stage)]; }
StringRef nameOf(Status status) { return statusNames[static_cast<int>(status)]; }

Platform Platform::of(const Target &target) {
  constexpr const char *devices[] = {"cpu", "opencl:cpu", "opencl:gpu"};
  return {target.arch, devices[static_cast<int>(target.device)], llvm::join(target.features, ",")};
}

std::string Platform::str() const { return device == "cpu" ? arch : device; }

Expected<std::unique_ptr<RecordFile>> RecordFile::open(const std::string &path, int flags) {
  int descriptor = ::open(path.c_str(), flags | O_CLOEXEC, 0666);
  if (descriptor < 0)
    return badInput("cannot open the records '{0}': {1}", path, llvm::sys::StrError());
  std::unique_ptr<RecordFile> file(new RecordFile(path, descriptor));
  lock(descriptor, LOCK_SH);
  Error error = file->readOn();
  lock(descriptor, LOCK_UN);
  if (error)
    return error;
  return file;
}

Expected<std::unique_ptr<RecordFile>> RecordFile::openToRead(const std::string &path) {
  return open(path, O_RDONLY);
}

Expected<std::unique_ptr<RecordFile>> RecordFile::openToAppend(const std::string &path) {
  if (bool isSpecial = false; !llvm::sys::fs::is_other(path, isSpecial) && isSpecial)
    return badInput("the records '{0}' must be an ordinary file, since the tuner reads them back",
                    path);
  return open(path, O_RDWR | O_APPEND | O_CREAT);
}

RecordFile::~RecordFile() { close(descriptor_); }

Error RecordFile::append(ArrayRef<Record> added) {
  lock(descriptor_, LOCK_EX);
  llvm::scope_exit unlock([&] { lock(descriptor_, LOCK_UN); });
  if (Error error = readOn())
    return error;
  std::string text = endsInNewline_ ? "" : "\n";
  for (const Record &record : added)
    text += toLine(record);

  bool isWritten = !endsInCut_ || ftruncate(descriptor_, offset_) == 0;
  for (StringRef rest = text; isWritten && !rest.empty();) {
    ssize_t count = llvm::sys::RetryAfterSignal(-1, ::write, descriptor_, rest.data(), rest.size());
    isWritten = count > 0;
    rest = rest.substr(count);
  }
  if (!isWritten) {
    std::string reason = llvm::sys::StrError();
    std::ignore = ftruncate(descriptor_, offset_);
    return fail(Fault::System, "cannot write the records '{0}': {1}", path_, reason);
  }
  return readOn();
}

Error RecordFile::readOn() {
  // A pipe cannot seek, and is read just once.
  lseek(descriptor_, offset_, SEEK_SET);
  SmallVector<char, 0> buffer;
  if (Error error = llvm::sys::fs::readNativeFileToEOF(descriptor_, buffer))
    return badInput("cannot read the records '{0}': {1}", path_, toString(std::move(error)));
  StringRef text(buffer.data(), buffer.size());
  if (offset_ == 0 && (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")))
    return badInput("{0}:1: this is UTF-16 text; save it as UTF-8", path_);

  endsInCut_ = false;
  while (!text.empty()) {
    size_t end = std::min(text.find('\n'), text.size());
    bool isWhole = end < text.size();
    if (size_t start = isWhole ? 0 : lastStart(text); !isWhole && isCut(bare(text.substr(start)))) {
      endsInCut_ = true;
      end = start;
    }
    if (Error error = parseLine(text.take_front(end)))
      return error;
    if (end + isWhole > 0)
      endsInNewline_ = isWhole;
    offset_ += static_cast<int64_t>(end + isWhole);
    line_ += isWhole;
    text = isWhole ? text.drop_front(end + 1) : "";
  }
  return Error::success();
}

Error RecordFile::parseLine(StringRef line) {
  line = bare(line);
  if (line.empty())
    return Error::success();
  Json json = Json::parse(line, nullptr, false);
  if (size_t start = json.is_discarded() ? lastStart(line) : 0; start > 0) {
    StringRef earlier = bare(line.take_front(start));
    if (size_t last = lastStart(earlier); isCut(earlier.substr(last)))
      earlier = earlier.take_front(last);
    if (Error error = parseLine(earlier))
      return error;
    return parseLine(line.drop_front(start));
  }

  std::string problem = json.is_discarded() ? "it is not valid JSON"
                        : json.is_object()  ? ""
                                            : "it is not a JSON object";
  if (problem.empty()) {
    Fields fields(json, problem);
    if (fields.whole("format") > formatVersion) {
      ++unknownLines_;
      return Error::success();
    }
    records_.push_back(toRecord(fields));
  }
  if (!problem.empty())
    return badInput("{0}:{1}: line {1} is not a tuning record: {2}; mend or delete it", path_,
                    line_, problem);
  return Error::success();
}

} // namespace tenon::autotune
