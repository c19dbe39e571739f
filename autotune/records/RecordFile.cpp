#include "autotune/records/RecordFile.h"

#include "autotune/records/RecordJson.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

namespace tenon::autotune {
namespace {

constexpr llvm::StringLiteral byteOrderMark = "\xEF\xBB\xBF";

/// Without white space, a byte order mark, or the zeros that a power cut leaves.
StringRef trimmed(StringRef text) {
  StringRef blanks(" \t\r\0\x1a", 5);
  text = text.trim(blanks);
  text.consume_front(byteOrderMark);
  text.consume_back(byteOrderMark);
  return text.trim(blanks);
}

/// Whether `text` is what is left of a record whose writing was cut short.
bool isCut(StringRef text) {
  return recordOpening.starts_with(text.take_front(recordOpening.size())) &&
         syntaxOf(text) == Syntax::Cut;
}

/// Joining files puts several records on one line, if the earlier file lacks its last newline.
SmallVector<StringRef> piecesOf(StringRef line) {
  if (line.find(recordOpening, 1) == StringRef::npos || syntaxOf(trimmed(line)) == Syntax::Whole)
    return {line};
  SmallVector<StringRef> pieces;
  for (; !line.empty(); line = line.drop_front(pieces.back().size()))
    pieces.push_back(line.take_front(line.find(recordOpening, 1)));
  return pieces;
}

void lock(int descriptor, int kind) { llvm::sys::RetryAfterSignal(-1, ::flock, descriptor, kind); }

} // namespace

Expected<std::unique_ptr<RecordFile>> RecordFile::open(const std::string &path, int flags) {
  int descriptor = ::open(path.c_str(), flags | O_CLOEXEC, 0666);
  if (descriptor < 0)
    return fail(errno == ENOSPC || errno == EDQUOT ? Fault::System : Fault::BadInput,
                "cannot open the records '{0}': {1}", path, llvm::sys::StrError());
  std::unique_ptr<RecordFile> file(new RecordFile(path, descriptor));
  lock(descriptor, LOCK_SH);
  Error error = file->readNewLines();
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
  if (Error error = readNewLines())
    return error;
  std::string text = endsInNewline_ ? "" : "\n";
  for (const Record &record : added)
    text += toJson(record) + "\n";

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
  return readNewLines();
}

Error RecordFile::readNewLines() {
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
    StringRef line = text.take_front(text.find('\n'));
    bool hasNewline = line.size() < text.size();
    text = text.substr(line.size() + 1);
    if (Error error = readLine(line, hasNewline))
      return error;
  }
  return Error::success();
}

Error RecordFile::readLine(StringRef line, bool hasNewline) {
  SmallVector<StringRef> pieces = piecesOf(line);
  // A cut record at the end of the file stays unread, so that `append` writes over it.
  while (!hasNewline && !pieces.empty() && isCut(trimmed(pieces.back()))) {
    line = line.drop_back(pieces.pop_back_val().size());
    endsInCut_ = true;
  }
  for (const StringRef &piece : pieces) {
    StringRef text = trimmed(piece);
    if (text.empty() || (&piece != &pieces.back() && isCut(text)))
      continue;
    Expected<std::optional<Record>> read = recordFromJson(text);
    if (!read)
      return badInput("{0}:{1}: line {1} is not a tuning record: {2}; mend or delete it", path_,
                      line_, toString(read.takeError()));
    if (std::optional<Record> &record = *read)
      records_.push_back(std::move(*record));
    else
      ++unknownLines_;
  }
  if (hasNewline || !line.empty())
    endsInNewline_ = hasNewline;
  offset_ += std::ssize(line) + hasNewline;
  line_ += hasNewline;
  return Error::success();
}

} // namespace tenon::autotune
