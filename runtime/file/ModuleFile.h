// A module's file, mapped and checked. Nothing here runs any of its code.
#pragma once

#include "runtime/file/Container.h"
#include "runtime/file/Manifest.h"
#include "runtime/system/Descriptor.h"
#include "runtime/system/Pages.h"

namespace tenon::runtime {

class ModuleFile {
public:
  static std::shared_ptr<const ModuleFile> fromPath(const std::string &path);
  static std::shared_ptr<const ModuleFile> fromDescriptor(int descriptor);
  static std::shared_ptr<const ModuleFile> fromMemory(std::string_view bytes);

  ModuleFile(Descriptor descriptor, std::string name);

  std::string_view bytes() const { return {pages.data(), pages.size()}; }
  void checkWeights() const { runtime::checkWeights(container, name); }

  const std::string name; ///< for messages
  const Descriptor descriptor;
  const Pages pages;
  const Container container;
  const std::string manifestJson;
  const Manifest manifest;
};

} // namespace tenon::runtime
