// A module's code, loaded by the system's dynamic loader.
#pragma once

#include "runtime/file/ModuleFile.h"

namespace tenon::runtime {

class SharedObject {
public:
  /// `file` must outlive this.
  explicit SharedObject(const ModuleFile &file);
  SharedObject(const SharedObject &) = delete;
  ~SharedObject();

  /// Null if there is no such symbol.
  void *find(const std::string &symbol) const;

private:
  Descriptor copy; ///< of the code, if the file itself could not be loaded
  void *handle = nullptr;
};

} // namespace tenon::runtime
