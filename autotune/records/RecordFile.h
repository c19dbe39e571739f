// The file that has one record on each line: the tuner's only durable state.
#pragma once

#include "autotune/records/Record.h"

#include <deque>

namespace tenon::autotune {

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

  /// Reads from `offset_` to the end of the file.
  Error readNewLines();
  Error readLine(StringRef line, bool hasNewline);

  std::string path_;
  int descriptor_;
  std::deque<Record> records_;
  int64_t offset_ = 0, line_ = 1, unknownLines_ = 0;
  bool endsInCut_ = false; ///< the last record was cut short while it was being written
  bool endsInNewline_ = true;
};

} // namespace tenon::autotune
