#include "ir/support/Invariant.h"

#include "llvm/Support/Path.h"

#include <stdexcept>
#include <variant>

namespace tenon {
namespace {

/// Not a std::exception, so that no handler but `catchBugs` takes it for something else.
struct Bug {
  std::string text;
};

} // namespace

void reportBug(const llvm::Twine &problem, std::source_location where) {
  throw Bug{llvm::formatv("{0} ({1}:{2})", problem.str(),
                          llvm::sys::path::filename(where.file_name()), where.line())};
}

Error catchBugs(llvm::function_ref<Error()> step) {
  try {
    return step();
  } catch (const Bug &bug) {
    return fail(Fault::Bug, "{0}", bug.text);
  } catch (const std::logic_error &misuse) {
    return fail(Fault::Bug, "{0}", misuse.what());
  } catch (const std::bad_optional_access &misuse) {
    return fail(Fault::Bug, "{0}", misuse.what());
  } catch (const std::bad_variant_access &misuse) {
    return fail(Fault::Bug, "{0}", misuse.what());
  } catch (const std::bad_alloc &) {
    return fail(Fault::System, "out of memory");
  }
}

} // namespace tenon
