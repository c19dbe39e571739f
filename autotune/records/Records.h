// Measurements, and the file that has one on each line: the tuner's only durable state.
#pragma once

#include "ir/Settings.h"
#include "ir/target/Target.h"

#include <deque>

namespace tenon::autotune {

/// What code must have been made for, for its measurements to carry over at all.
struct Platform {
  std::string arch, device, features;

  static Platform of(const Target &target);
  std::string str() const;
  bool operator==(const Platform &) const = default;
};

/// How thoroughly a schedule was measured, in rising order.
enum class Stage { Search, Final, Model };

enum class Status {
  Ok,
  Unbuildable,
  Crashed,
  Hung,
  Wrong,
  Untimed,  ///< it reported no time
  Replaced, ///< it was chosen for the model once, and another has taken its place
};

StringRef nameOf(Stage stage);
StringRef nameOf(Status status);

struct Record {
  std::string key;
  Platform platform;
  int64_t threads = 1, generator = 0;
  Schedule schedule;
  Stage stage = Stage::Search;
  Status status = Status::Ok;
  std::string message;
  double seconds = 0;
  double defaultSeconds = 0; ///< measured in alternation with `seconds`
  double predictedSeconds = 0;
  bool changesLayout = false; ///< so that only the whole model can judge it
  double time = 0;            ///< since 1970
  std::vector<int32_t> features;

  double ratio() const { return seconds / defaultSeconds; }
};

/// Any number of processes may read and append to one file at once.
class RecordFile {
public:
  static Expected<std::unique_ptr<RecordFile>> openToRead(const std::string &path);

  /// Creates the file if there is none.
  static Expected<std::unique_ptr<RecordFile>> openToAppend(const std::string &path);

  RecordFile(const RecordFile &) = delete;
  ~RecordFile();

  /// Adds `added` to the file in one write, and then all that is new there to `records`.
  Error append(ArrayRef<Record> added);

  /// In the order of the file. Each keeps its address.
  const std::deque<Record> &records() const { return records_; }

  /// How many lines were skipped for being of a later format.
  int64_t unknownLines() const { return unknownLines_; }

private:
  RecordFile(std::string path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}
  static Expected<std::unique_ptr<RecordFile>> open(const std::string &path, int flags);

  Error readOn();
  Error readLine(StringRef line, bool hasNewline);

  std::string path_;
  int descriptor_;
  std::deque<Record> records_;
  int64_t offset_ = 0, line_ = 1, unknownLines_ = 0;
  bool endsInCut_ = false, endsInNewline_ = true;
};

} // namespace tenon::autotune
